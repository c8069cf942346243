// An HTTP server whose paths each stall in one way. Its argument is its port. A reply holds the
// nanoseconds for which its handler was held up.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const stall = 200 * time.Millisecond

var (
	catalog sync.Mutex
	sum     int
)

func spin(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); {
		for i := 0; i < 50000; i++ {
			sum = sum*31 + i
		}
	}
}

func rebuildCatalog(held chan<- bool) {
	catalog.Lock()
	defer catalog.Unlock()
	held <- true
	spin(stall)
}

func readCatalog() {
	held := make(chan bool)
	go rebuildCatalog(held)
	<-held
	catalog.Lock()
	defer catalog.Unlock()
}

func renderReport(done chan<- bool) {
	spin(stall)
	done <- true
}

func awaitReport() {
	done := make(chan bool)
	go renderReport(done)
	<-done
}

func warmCache(done chan<- bool) {
	time.Sleep(stall)
	close(done)
}

func awaitCache() {
	done := make(chan bool)
	go warmCache(done)
	<-done
}

func backOff() {
	time.Sleep(stall)
}

func napInKernel() {
	left := syscall.NsecToTimespec(int64(stall))
	for syscall.Nanosleep(&left, &left) != nil {
	}
}

// It answers later through the kernel, like any other program.
func askBackend() {
	backend, _ := net.Listen("tcp", "127.0.0.1:0")
	defer backend.Close()
	connection, _ := net.Dial("tcp", backend.Addr().String())
	defer connection.Close()
	other, _ := backend.Accept()
	defer other.Close()
	time.AfterFunc(stall, func() { other.Write([]byte("!")) })
	connection.Write([]byte("?"))
	connection.Read(make([]byte, 1))
}

// The client's own goroutine reads the reply, and hands it over through a channel.
func fetchPrices() {
	backend, _ := net.Listen("tcp", "127.0.0.1:0")
	defer backend.Close()
	go http.Serve(backend, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { backOff() }))
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, _ := client.Get("http://" + backend.Addr().String())
	reply.Body.Close()
}

func crunch(group *sync.WaitGroup) {
	defer group.Done()
	spin(stall)
}

func yieldToCrunchers() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var group sync.WaitGroup
	for i := 0; i < 3; i++ {
		group.Add(1)
		go crunch(&group)
	}
	for end := time.Now().Add(stall); time.Now().Before(end); {
		runtime.Gosched()
	}
	group.Wait()
}

// With asyncpreemptoff=1 the collector cannot stop this before it returns.
//
//go:noinline
func ignorePreemption(started *int32, rounds int) {
	atomic.StoreInt32(started, 1)
	hash := 0
	for i := 0; i < rounds; i++ {
		hash = hash*31 + i
	}
	sum = hash
}

func collectSoon() {
	var started int32
	go ignorePreemption(&started, 200000000)
	for atomic.LoadInt32(&started) == 0 {
		runtime.Gosched()
	}
	runtime.GC()
}

// Each nap would be over at once, if the world went on.
func napThroughCollection() {
	var done int32
	go func() {
		collectSoon()
		atomic.StoreInt32(&done, 1)
	}()
	for atomic.LoadInt32(&done) == 0 {
		time.Sleep(time.Millisecond)
	}
}

func awaitTimer() {
	<-time.After(stall)
}

func awaitDeadline() {
	limited, cancel := context.WithTimeout(context.Background(), stall)
	defer cancel()
	<-limited.Done()
}

// Two goroutines ready each other as fast as they can.
func chatter() {
	ping := make(chan bool)
	go func() {
		for range ping {
		}
	}()
	for i := 0; i < 1000000; i++ {
		ping <- true
	}
	close(ping)
}

var garbage [][]*int

// The collector has much to mark and a quarter of one CPU, so it makes whoever allocates help.
func litter() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for round := 0; round < 6000; round++ {
		pointers := make([]*int, 1000)
		for i := range pointers {
			pointers[i] = new(int)
		}
		garbage = append(garbage[len(garbage)/2000:], pointers)
	}
	garbage = nil
}

func waitForGood() {
	select {}
}

func breed() {
	for i := 0; i < 200; i++ {
		go waitForGood()
	}
}

func main() {
	runtime.GOMAXPROCS(4)
	stalls := map[string]func(){
		"/fast": func() {}, "/lock": readCatalog, "/channel": awaitReport, "/close": awaitCache,
		"/timer": awaitTimer, "/chatter": chatter, "/litter": litter, "/breed": breed,
		"/sleep": backOff, "/syscall": napInKernel, "/network": askBackend, "/fetch": fetchPrices,
		"/crowd": yieldToCrunchers, "/gc": napThroughCollection, "/code": func() { spin(stall) },
		"/deadline": awaitDeadline,
	}
	http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		stalls[r.URL.Path]()
		fmt.Fprint(w, time.Since(start).Nanoseconds())
	}))
}
