// A call tree with known shares of CPU time. It prints those, and the stack of each leaf as the
// runtime itself sees it, as JSON.
package main

import (
	"encoding/json"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

type frame struct {
	Symbol string `json:"symbol"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

type leaf struct {
	Callers []frame `json:"callers"`
	Time    int64   `json:"time"`
}

var (
	leaves = map[string]*leaf{}
	sum    int
)

func threadTime() int64 {
	var now syscall.Timespec
	syscall.Syscall(syscall.SYS_CLOCK_GETTIME, 3, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func callers() (frames []frame) {
	addresses := make([]uintptr, 64)
	all := runtime.CallersFrames(addresses[:runtime.Callers(3, addresses)])
	for more := true; more; {
		var next runtime.Frame
		next, more = all.Next()
		frames = append(frames, frame{next.Function, next.File, next.Line})
	}
	return
}

//go:noinline
func measure(name string, duration time.Duration, work func()) {
	start := threadTime()
	for threadTime() < start+int64(duration) {
		work()
	}
	leaves[name] = &leaf{callers(), threadTime() - start}
}

func mix(i int) {
	sum = sum*31 + i
}

// It has no frame, so frame pointers alone miss its caller.
//
//go:noinline
func compute() {
	for i := 0; i < 1000000; i++ {
		mix(i)
	}
}

// The clock is read on the system stack.
//
//go:noinline
func readClock() {
	for i := 0; i < 20000; i++ {
		sum += time.Now().Nanosecond()
	}
}

type shop struct{}

//go:noinline
func (*shop) checkout() {
	price()
}

func price() {
	measure("main.compute", 450*time.Millisecond, compute)
}

//go:noinline
func audit[T any](depth T, left int) {
	if left > 0 {
		audit(depth, left-1)
		return
	}
	measure("main.readClock", 150*time.Millisecond, readClock)
}

func main() {
	runtime.LockOSThread()
	new(shop).checkout()
	audit("", 20)
	json.NewEncoder(os.Stdout).Encode(leaves)
}
