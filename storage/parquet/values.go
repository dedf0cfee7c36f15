package parquet

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go/format"

	"lakelog/protocol/change"
)

// values is a run of a column's values without its nulls: words, or else bytes in plain encoding.
type values struct {
	inWords  bool
	physical format.Type
	width    int

	words []int64
	plain []byte
	// offsets has one entry more than there are values in plain.
	offsets []uint32
}

func (v *values) reset(field *Field) {
	v.inWords = field.Type.InWords()
	v.physical, v.width = field.physical()
	v.words, v.plain, v.offsets = v.words[:0], v.plain[:0], append(v.offsets[:0], 0)
}

func (v *values) len() int {
	if v.inWords {
		return len(v.words)
	}
	return len(v.offsets) - 1
}

// stored returns a value as a page holds it.
func (v *values) stored(i int) []byte { return v.plain[v.offsets[i]:v.offsets[i+1]] }

// plainSize returns the bytes that the first n values take in a page.
func (v *values) plainSize(n int) int {
	if v.inWords {
		return n * v.width
	}
	return int(v.offsets[n])
}

// gather takes the rows from first towards end. It returns where it stopped, which is earlier if a page is full.
func (v *values) gather(from *change.Vector, first, end int) int {
	if v.inWords {
		v.gatherWords(from.Words[first:end], from.Nulls[first:end])
		return end
	}
	plain, row := v.plain, first
	for ; row < end && len(plain) < pageBytes; row++ {
		if from.Nulls[row] {
			continue
		}
		value := from.Bytes(row)
		switch v.physical {
		case format.ByteArray:
			plain = binary.LittleEndian.AppendUint32(plain, uint32(len(value)))
		case format.FixedLenByteArray:
			value = value[len(value)-v.width:]
		}
		plain = append(plain, value...)
		v.offsets = append(v.offsets, uint32(len(plain)))
	}
	v.plain = plain
	return row
}

func (v *values) gatherWords(from []int64, nulls []bool) {
	n := len(v.words)
	v.words = append(v.words, from...)
	if countNulls(nulls) == 0 {
		return
	}
	words := v.words
	for row, null := range asBytes(nulls) {
		words[n] = from[row]
		n += int(null ^ 1)
	}
	v.words = words[:n]
}

// appendPlain appends the values in plain encoding.
func (v *values) appendPlain(page []byte) []byte {
	if !v.inWords {
		return append(page, v.plain...)
	}
	words := v.words
	switch v.width {
	case 8:
		for _, word := range words {
			page = binary.LittleEndian.AppendUint64(page, uint64(word))
		}
	case 4:
		for _, word := range words {
			page = binary.LittleEndian.AppendUint32(page, uint32(word))
		}
	default:
		for eight := range slices.Chunk(words, 8) {
			var packed byte
			for bit, word := range eight {
				packed |= byte(word) << bit
			}
			page = append(page, packed)
		}
	}
	return page
}

// asBytes views flags as zeros and ones, which can be counted and added without a branch.
func asBytes(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}
