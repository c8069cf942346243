// Goroutines that sleep in handle, grow their stacks there and change threads.
// Each prints its id and the nanoseconds that its caller saw.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [512]byte
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + int(room[depth%512])
}

//go:noinline
func handle(id int) int {
	var room [4096]byte
	time.Sleep(time.Duration(id+1) * time.Millisecond)
	return grow(200) + int(room[id])
}

func main() {
	var group sync.WaitGroup
	for id := 0; id < 20; id++ {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			before := time.Now()
			handle(id)
			fmt.Println(id, time.Since(before).Nanoseconds())
		}(id)
	}
	group.Wait()
}
