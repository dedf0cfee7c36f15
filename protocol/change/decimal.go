package change

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
)

func (v *Vector) appendDecimal(out []byte, row, scale int) []byte {
	var space [41]byte
	if v.InWords {
		return AppendScaled(out, strconv.AppendInt(space[:0], v.Words[row], 10), scale)
	}
	high, low := binary.BigEndian.Uint64(v.Bytes(row)), binary.BigEndian.Uint64(v.Bytes(row)[8:])
	digits := space[:0]
	if int64(high) < 0 {
		digits = append(digits, '-')
		high, low = Negate(high, low)
	}
	const half = 1e19
	upper, lower := bits.Div64(high%half, low, half)
	if upper == 0 {
		return AppendScaled(out, strconv.AppendUint(digits, lower, 10), scale)
	}
	return AppendScaled(out, appendPadded(strconv.AppendUint(digits, upper, 10), lower, 19), scale)
}

// FitsDigits reports whether a decimal has no more than so many digits.
func (v *Vector) FitsDigits(row, digits int) bool {
	var high, low uint64
	if v.InWords {
		high, low = uint64(v.Words[row]>>63), uint64(v.Words[row])
	} else {
		high, low = binary.BigEndian.Uint64(v.Bytes(row)), binary.BigEndian.Uint64(v.Bytes(row)[8:])
	}
	if int64(high) < 0 {
		high, low = Negate(high, low)
	}
	limitHigh, limitLow := uint64(0), uint64(1)
	for range digits {
		carried, product := bits.Mul64(limitLow, 10)
		limitHigh, limitLow = limitHigh*10+carried, product
	}
	return high < limitHigh || high == limitHigh && low < limitLow
}

func appendPadded(out []byte, n uint64, width int) []byte {
	out = append(out, "0000000000000000000"[:width]...)
	for i := len(out) - 1; n > 0; i, n = i-1, n/10 {
		out[i] = '0' + byte(n%10)
	}
	return out
}

// Negate negates an int128, given as its halves.
func Negate(high, low uint64) (uint64, uint64) {
	low, borrow := bits.Sub64(0, low, 0)
	return -high - borrow, low
}

// AppendScaled writes an integer's digits with a point before the last scale of them.
func AppendScaled(out, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		out, digits = append(out, '-'), digits[1:]
	}
	if scale <= 0 {
		if out = append(out, digits...); string(digits) != "0" {
			out = append(out, bytes.Repeat([]byte("0"), -scale)...)
		}
		return out
	}
	whole := max(len(digits)-scale, 0)
	if out = append(out, digits[:whole]...); whole == 0 {
		out = append(out, '0')
	}
	out = append(out, '.')
	for range scale - len(digits) {
		out = append(out, '0')
	}
	return append(out, digits[whole:]...)
}
