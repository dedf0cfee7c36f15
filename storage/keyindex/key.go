package keyindex

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"lakelog/protocol/change"
)

// Key stands for a row's identity in 128 bits. A key of one or two fixed-width columns is held as
// it is, in order, so that neighbours stay together. Any other key, and a keyless row, is hashed.
type Key struct{ High, Low uint64 }

func (k Key) less(other Key) bool {
	return k.High < other.High || k.High == other.High && k.Low < other.Low
}

// AppendKeys appends the key of each row. The batch holds the identity's columns at the given places.
func AppendKeys(keys []Key, rows *change.Batch, places []int, keyed bool) []Key {
	keys = slices.Grow(keys, rows.Len())
	first, last := &rows.Columns[places[0]], &rows.Columns[places[len(places)-1]]
	if keyed && len(places) <= 2 && first.InWords && last.InWords {
		for row, word := range last.Words {
			key := Key{Low: uint64(word) ^ 1<<63}
			if len(places) == 2 {
				key.High = uint64(first.Words[row]) ^ 1<<63
			}
			keys = append(keys, key)
		}
		return keys
	}
	var text []byte
	for row := range rows.Len() {
		text = rows.AppendKey(text[:0], places, row)
		hash := xxh3.Hash128(text)
		keys = append(keys, Key{hash.Hi, hash.Lo})
	}
	return keys
}

var scratches = sync.Pool{New: func() any { return new([]entry) }}

func sortEntries(entries []entry) {
	scratch := scratches.Get().(*[]entry)
	defer scratches.Put(scratch)
	*scratch = slices.Grow((*scratch)[:0], len(entries))[:len(entries)]
	radixSort(entries, *scratch)
}

// radixSort goes by the highest bits in which the keys differ, which suits hashes and neighbouring
// integers alike. The scratch space is at least as long.
func radixSort(entries, scratch []entry) {
	if len(entries) <= 32 {
		insertionSort(entries)
		return
	}
	var differs Key
	sorted := true
	for i := 1; i < len(entries); i++ {
		key, before := entries[i].Key, entries[i-1].Key
		differs.High |= key.High ^ before.High
		differs.Low |= key.Low ^ before.Low
		sorted = sorted && !key.less(before)
	}
	if sorted {
		return
	}
	highShift, lowShift := 64, max(bits.Len64(differs.Low)-8, 0)
	if differs.High != 0 {
		highShift, lowShift = max(bits.Len64(differs.High)-8, 0), 64
	}
	digit := func(e *entry) uint8 { return uint8(e.High>>uint(highShift) | e.Low>>uint(lowShift)) }

	var next [256]int
	for i := range entries {
		next[digit(&entries[i])]++
	}
	start := 0
	for d, count := range next {
		next[d], start = start, start+count
	}
	for i := range entries {
		d := digit(&entries[i])
		scratch[next[d]] = entries[i]
		next[d]++
	}
	copy(entries, scratch)
	start = 0
	for _, end := range next {
		if end-start > 1 {
			radixSort(entries[start:end], scratch)
		}
		start = end
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && e.less(entries[j-1].Key); j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

// firstAtLeast returns the place of the first sorted entry whose key is not below key. It gallops,
// because the next key of a sorted batch is mostly near.
func firstAtLeast(entries []entry, key Key) int {
	low, high := 0, 1
	for high < len(entries) && entries[high].less(key) {
		low, high = high+1, 2*high+1
	}
	for high = min(high, len(entries)); low < high; {
		if middle := (low + high) / 2; entries[middle].less(key) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
