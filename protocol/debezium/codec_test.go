package debezium

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"lakelog/protocol/change"
)

func TestADecimalWithTooManyDigitsIsRefused(t *testing.T) {
	for _, precision := range []int{1, 9, 18, 19, 20, 38} {
		column := &change.Column{Type: change.Type{Kind: change.Decimal, Precision: precision}, Source: change.SourceType{Name: "decimal"}}
		largest := strings.Repeat("9", precision)
		tooLarge := "1" + strings.Repeat("0", precision)
		for number, fits := range map[string]bool{largest: true, "-" + largest: true, tooLarge: false, "-" + tooLarge: false} {
			v := change.NewVector(column.Type)
			assert.Equal(t, fits, ParseDecimal(&v, column, []byte(number)), number)
			assert.Equal(t, fits, NewCodec(column, nil, Options{Decimal: DecimalString})(&v, []byte(`"`+number+`"`)), number)
		}
	}
}

func TestADoubleThatRoundedPastADecimalsRangeIsItsLargestValue(t *testing.T) {
	column := &change.Column{Type: change.Type{Kind: change.Decimal, Precision: 20, Scale: 2}, Source: change.SourceType{Name: "decimal"}}
	read, v := NewCodec(column, nil, Options{Decimal: DecimalDouble}), change.NewVector(column.Type)
	assert.True(t, read(&v, []byte("-1.0E18")))
	assert.Equal(t, "-999999999999999999.99", string(v.AppendText(nil, 0, column.Type)))
	assert.False(t, read(&v, []byte("1.1E18")))
}
