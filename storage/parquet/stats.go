package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"lakelog/protocol/change"
)

// Text bounds are cut to this many characters, or bytes of a binary value.
const (
	manifestBoundLength = 16
	footerBoundLength   = 64
)

// ColumnStats describes a column of a file, as a manifest does.
type ColumnStats struct {
	ID int32
	// Values counts the rows, nulls included, and Size the stored bytes.
	Values, Nulls, Size int64
	// NaNs counts the floats that are not a number. Bounds leave them out.
	NaNs int64
	// Lower and Upper bound the values, in Iceberg's single-value serialization. Either is nil where
	// there is none, as for a list or a column of nulls. Text is cut to 16 characters.
	Lower, Upper []byte
}

type columnTotals struct {
	rows, nulls, size int64
	bounds            bounds
}

// bounds holds the least and greatest value in plain encoding, without a length. Nil is no value.
type bounds struct {
	low, high []byte
	nans      int64
}

func (t *columnTotals) add(more *columnTotals, field *Field) {
	t.rows, t.nulls, t.size = t.rows+more.rows, t.nulls+more.nulls, t.size+more.size
	t.bounds.add(more.bounds, field)
}

func (b *bounds) add(more bounds, field *Field) {
	compare := ordering(field)
	b.nans += more.nans
	if low := more.low; low != nil && (b.low == nil || compare(low, b.low) < 0) {
		b.low = low
	}
	if high := more.high; high != nil && (b.high == nil || compare(high, b.high) > 0) {
		b.high = high
	}
}

func ordering(field *Field) func(a, b []byte) int {
	switch physical, _ := field.physical(); physical {
	case format.ByteArray, format.Boolean:
		return bytes.Compare
	case format.FixedLenByteArray:
		return func(a, b []byte) int { return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) }
	case format.Float, format.Double:
		return func(a, b []byte) int { return cmp.Compare(floatOf(wordOf(a), len(a)), floatOf(wordOf(b), len(b))) }
	default:
		return func(a, b []byte) int { return cmp.Compare(wordOf(a), wordOf(b)) }
	}
}

func wordOf(plain []byte) int64 {
	if len(plain) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(plain)))
	}
	return int64(binary.LittleEndian.Uint64(plain))
}

func floatOf(word int64, width int) float64 {
	if width == 4 {
		return float64(math.Float32frombits(uint32(word)))
	}
	return math.Float64frombits(uint64(word))
}

func plainWord(word int64, width int) []byte {
	return binary.LittleEndian.AppendUint64(nil, uint64(word))[:max(width, 1)]
}

func boundsOf(field *Field, v *values) bounds {
	switch {
	case v.len() == 0 || field.isList():
		return bounds{}
	case v.physical == format.Float || v.physical == format.Double:
		return floatBounds(v)
	case v.inWords:
		return bounds{low: plainWord(slices.Min(v.words), v.width), high: plainWord(slices.Max(v.words), v.width)}
	}
	skip, compare := 0, ordering(field)
	if v.physical == format.ByteArray {
		skip = 4
	}
	low := v.stored(0)[skip:]
	high := low
	for i := range v.len() {
		if value := v.stored(i)[skip:]; compare(value, high) > 0 {
			high = value
		} else if compare(value, low) < 0 {
			low = value
		}
	}
	if !field.WholeBounds {
		// One character more than any bound keeps shows that the value went on.
		const enough = (footerBoundLength + 1) * utf8.UTFMax
		low, high = low[:min(len(low), enough)], high[:min(len(high), enough)]
	}
	return bounds{low: bytes.Clone(low), high: bytes.Clone(high)}
}

func floatBounds(v *values) (b bounds) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, word := range v.words {
		value := floatOf(word, v.width)
		if math.IsNaN(value) {
			b.nans++
		}
		if value < low {
			low = value
		}
		if value > high {
			high = value
		}
	}
	if low > high {
		return b
	}
	// A zero bound must cover both zeros.
	if low == 0 {
		low = math.Copysign(0, -1)
	}
	if high == 0 {
		high = 0
	}
	plain := func(value float64) []byte {
		if v.width == 4 {
			return plainWord(int64(math.Float32bits(float32(value))), 4)
		}
		return plainWord(int64(math.Float64bits(value)), 8)
	}
	b.low, b.high = plain(low), plain(high)
	return b
}

func (t *columnTotals) footerStatistics(field *Field) format.Statistics {
	stats := format.Statistics{NullCount: t.nulls}
	// The footer's encoder leaves out an empty bound, and readers want both or neither.
	if low, high := t.bounds.truncated(field, footerBoundLength); len(low) > 0 && len(high) > 0 && t.bounds.nans == 0 {
		stats.MinValue, stats.MaxValue = low, high
	}
	return stats
}

func (t *columnTotals) stats(field *Field) ColumnStats {
	stats := ColumnStats{ID: field.ID, Values: t.rows, Nulls: t.nulls, Size: t.size, NaNs: t.bounds.nans}
	stats.Lower, stats.Upper = t.bounds.truncated(field, manifestBoundLength)
	if field.Type.Kind == change.Decimal && stats.Lower != nil {
		stats.Lower, stats.Upper = shortestDecimal(field, stats.Lower), shortestDecimal(field, stats.Upper)
	}
	return stats
}

// shortestDecimal returns a stored decimal in the fewest bytes of big-endian two's complement.
func shortestDecimal(field *Field, value []byte) []byte {
	if field.Type.InWords() {
		value = binary.BigEndian.AppendUint64(nil, uint64(wordOf(value)))
	}
	for len(value) > 1 && int8(value[0]) == int8(value[1])>>7 {
		value = value[1:]
	}
	return value
}

func (b bounds) truncated(field *Field, length int) (low, high []byte) {
	switch {
	case b.low == nil || field.WholeBounds:
	case field.Type.Kind == change.Binary:
		return b.low[:min(len(b.low), length)], binaryAbove(b.high, length)
	case field.Type.Kind == change.String:
		return firstCharacters(b.low, length), textAbove(b.high, length)
	}
	return b.low, b.high
}

func firstCharacters(text []byte, n int) []byte {
	end := 0
	for ; n > 0 && end < len(text); n-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

// textAbove returns text of at most n characters that is not less than the given one, or nil.
func textAbove(text []byte, n int) []byte {
	prefix := firstCharacters(text, n)
	if len(prefix) == len(text) {
		return text
	}
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(bytes.Clone(prefix), last+1)
		}
	}
	return nil
}

func binaryAbove(value []byte, n int) []byte {
	if len(value) <= n {
		return value
	}
	for i := n - 1; i >= 0; i-- {
		if value[i] != math.MaxUint8 {
			return append(bytes.Clone(value[:i]), value[i]+1)
		}
	}
	return nil
}
