package parquet

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	maxDictionaryBytes   = 2 << 20
	maxDictionaryEntries = 1 << 17
	// A dictionary is judged after each step. After the first it only has to show some repeats.
	dictionaryStep = 4096
)

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	entries values
	indexes []int32
	// slots is an open-addressed table of entry numbers plus one.
	slots []int32
	shift int
	// plainBytes is the size of the values without a dictionary.
	plainBytes int
}

func (d *dictionary) reset(field *Field) {
	d.entries.reset(field)
	d.indexes, d.slots, d.plainBytes = d.indexes[:0], d.slots[:0], 0
}

// add numbers more values, and reports whether the dictionary may still pay.
func (d *dictionary) add(v *values) bool {
	for first := 0; first < v.len(); first += dictionaryStep {
		end, before := min(first+dictionaryStep, v.len()), len(d.indexes)
		done := before + end - first
		d.reserve(end - first)
		if d.indexes = slices.Grow(d.indexes, end-first)[:done]; v.inWords {
			d.addWords(v.words[first:end], d.indexes[before:])
		} else if !d.addBytes(v, first, d.indexes[before:]) {
			return false
		}
		d.plainBytes += v.plainSize(end) - v.plainSize(first)
		distinct := d.entries.len()
		if distinct > maxDictionaryEntries || done >= dictionaryStep && distinct > done-done/100 || done >= pageRows && !d.saves() {
			return false
		}
	}
	return true
}

// saves reports whether the entries and the indexes are smaller than the values so far.
func (d *dictionary) saves() bool {
	distinct := d.entries.len()
	return d.entries.plainSize(distinct)+len(d.indexes)*bits.Len(uint(distinct))/8 < d.plainBytes
}

// reserve keeps the table at most half full after some more entries.
func (d *dictionary) reserve(more int) {
	distinct := d.entries.len()
	if 2*(distinct+more) <= len(d.slots) {
		return
	}
	order := bits.Len(uint(2 * (distinct + more)))
	d.slots, d.shift = slices.Grow(d.slots[:0], 1<<order)[:1<<order], 64-order
	clear(d.slots)
	for entry := range distinct {
		var hash uint64
		if d.entries.inWords {
			hash = hashWord(d.entries.words[entry])
		} else {
			hash = xxh3.Hash(d.entries.stored(entry))
		}
		slot := int(hash >> d.shift)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (len(d.slots) - 1)
		}
		d.slots[slot] = int32(entry + 1)
	}
}

func hashWord(word int64) uint64 {
	high, low := bits.Mul64(uint64(word), 0x9E3779B97F4A7C15)
	return (high ^ low) * 0xD6E8FEB86659FD93
}

func (d *dictionary) addWords(words []int64, indexes []int32) {
	slots, entries, shift := d.slots, d.entries.words, d.shift&63
	for i, word := range words {
		slot := int(hashWord(word) >> shift)
		for slots[slot] != 0 && entries[slots[slot]-1] != word {
			slot = (slot + 1) & (len(slots) - 1)
		}
		if slots[slot] == 0 {
			entries = append(entries, word)
			slots[slot] = int32(len(entries))
		}
		indexes[i] = slots[slot] - 1
	}
	d.entries.words = entries
}

func (d *dictionary) addBytes(v *values, first int, indexes []int32) bool {
	slots, entries := d.slots, &d.entries
	for i := range indexes {
		value := v.stored(first + i)
		slot := int(xxh3.Hash(value) >> d.shift)
		for slots[slot] != 0 && !bytes.Equal(entries.stored(int(slots[slot]-1)), value) {
			slot = (slot + 1) & (len(slots) - 1)
		}
		if slots[slot] == 0 {
			if len(entries.plain)+len(value) > maxDictionaryBytes {
				return false
			}
			entries.plain = append(entries.plain, value...)
			entries.offsets = append(entries.offsets, uint32(len(entries.plain)))
			slots[slot] = int32(entries.len())
		}
		indexes[i] = slots[slot] - 1
	}
	return true
}
