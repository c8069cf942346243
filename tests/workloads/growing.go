// Goroutines whose stacks grow, and so move, while they are inside the function descend.
package main

import (
	"fmt"
	"sync"
	"sync/atomic"
)

var calls int64

//go:noinline
func descend(depth int, name string) int {
	var ballast [1024]byte

	atomic.AddInt64(&calls, 1)
	ballast[depth] = name[0]
	if depth == 0 {
		return 0
	}
	return descend(depth-1, name) + 1 + int(ballast[0])
}

func main() {
	var group sync.WaitGroup

	for _, name := range []string{"north", "south", "east"} {
		group.Add(1)
		go func(name string) {
			descend(49, name)
			group.Done()
		}(name)
	}
	group.Wait()
	fmt.Println(calls)
}
