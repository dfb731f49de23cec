// Between a launch and its result, the runtime takes faults of its own, on a stack for signals.
package main

// #cgo LDFLAGS: -lstep
// void step_launch(void);
// int step_result(int too_early);
import "C"

import (
	"fmt"
	"os"
	"runtime"
)

func faults(pointer *int) (count int) {
	defer func() {
		if recover() != nil {
			count = 1
		}
	}()
	return *pointer
}

func main() {
	var tooEarly, last C.int
	if os.Args[1] == "faulty" {
		tooEarly = 1
	}
	count := 0
	for step := 0; step < 5; step++ {
		C.step_launch()
		for i := 0; i < 20; i++ {
			count += faults(nil)
		}
		runtime.GC()
		last = C.step_result(tooEarly)
	}
	fmt.Println(last, count)
}
