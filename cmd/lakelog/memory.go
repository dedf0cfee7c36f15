package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/spf13/cobra"
)

const leastMemory, defaultMemory = 500_000_000, 1_000_000_000

// memoryLimit is the value of --memory.
type memoryLimit struct{ byteSize }

func (m *memoryLimit) add(cmd *cobra.Command) {
	m.byteSize = defaultMemory
	cmd.Flags().Var(m, "memory", "`size` of memory that the process aims to stay under")
}

// enforce limits Go's heap, which holds every buffer and cache.
func (m *memoryLimit) enforce() error {
	if m.byteSize < leastMemory {
		return fmt.Errorf("--memory is %s, but must be at least 500MB", m)
	}
	// The rest is for the program itself, and for the heap's overshoot between collections.
	debug.SetMemoryLimit(int64(m.byteSize) / 4 * 3)
	return nil
}

// paceCollector lets the heap grow by a percentage between collections, or by leastBytes if that is more. A large heap
// is mostly buffers, which are quick to collect. A small one is mostly pointers, and would be collected all the time.
func paceCollector(percent, leastBytes uint64) { pacing.Do(func() { pace(percent, leastBytes) }) }

var pacing sync.Once

// pace runs again after each collection.
func pace(percent, leastBytes uint64) {
	const smallestHeap = 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(percent, 100*leastBytes/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new(*byte), func(struct{}) { pace(percent, leastBytes) }, struct{}{})
}
