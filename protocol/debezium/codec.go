package debezium

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"lakelog/protocol/change"
	"lakelog/protocol/rawjson"
)

// This file reads what the real Debezium writes, whose types are known only from its schemas.

// Codec adds a value that is not null to a vector, and reports whether it was one of the column's
// type. If it was not, the vector may hold a part of it.
type Codec func(v *change.Vector, value []byte) bool

// wireType is what a Connect type means.
type wireType struct {
	kind     change.Kind
	encoding encoding
}

var plainTypes = map[string]wireType{
	"boolean": {change.Bool, asBoolean}, "int8": {change.Int32, asInteger}, "int16": {change.Int32, asInteger},
	"int32": {change.Int32, asInteger}, "int64": {change.Int64, asInteger},
	"float": {change.Float32, asFloat}, "float32": {change.Float32, asFloat}, "double": {change.Float64, asDouble}, "float64": {change.Float64, asDouble},
	"string": {change.String, asText}, "bytes": {change.Binary, asBase64},
}

var logicalTypes = map[string]wireType{
	connectData + "Decimal": {change.Decimal, asDecimalBytes},

	connectData + "Date": {change.Date, asInteger}, debeziumTime + "Date": {change.Date, asInteger}, debeziumTime + "IsoDate": {change.Date, asISODate},

	connectData + "Time": {change.Int64, asMillis}, debeziumTime + "Time": {change.Int64, asMillis}, debeziumTime + "MicroTime": {change.Int64, asInteger},
	debeziumTime + "NanoTime": {change.Int64, asNanos}, debeziumTime + "IsoTime": {change.Int64, asISOTime},

	connectData + "Timestamp": {change.Timestamp, asMillis}, debeziumTime + "Timestamp": {change.Timestamp, asMillis},
	debeziumTime + "MicroTimestamp": {change.Timestamp, asInteger}, debeziumTime + "NanoTimestamp": {change.Timestamp, asNanos},
	debeziumTime + "IsoTimestamp": {change.Timestamp, asISOTimestamp}, debeziumTime + "ZonedTimestamp": {change.TimestampTZ, asZonedTimestamp},

	debeziumData + "Bits": {change.Binary, asBits}, debeziumData + "FloatVector": {change.FloatList, asFloatList},
	debeziumData + "geometry.Point": {change.Binary, asPoint}, debeziumData + "geometry.Geometry": {change.Binary, asGeometry},
	debeziumData + "geometry.Geography": {change.Binary, asGeometry},
}

const variableDecimal = debeziumData + "VariableScaleDecimal"

func (s *Schema) wireType() (wireType, bool) {
	if known, isLogical := logicalTypes[s.Name]; isLogical {
		return known, true
	}
	known, isPlain := plainTypes[s.Type]
	return known, isPlain
}

func (s *Schema) scale() int {
	scale, _ := strconv.Atoi(s.Parameters.Scale)
	return scale
}

// LakeType returns the type for a field's values. Arrays, maps and structs become their JSON text.
func (s *Schema) LakeType() change.Type {
	wire, _ := s.wireType()
	if wire.kind != change.Decimal {
		return change.Type{Kind: cmp.Or(wire.kind, change.String)}
	}
	precision, _ := strconv.Atoi(s.Parameters.Precision)
	if precision = cmp.Or(precision, change.MaxDecimalDigits); precision > change.MaxDecimalDigits || s.scale() < 0 || s.scale() > precision {
		return change.Type{Kind: change.String}
	}
	return change.Type{Kind: change.Decimal, Precision: precision, Scale: s.scale()}
}

// NewCodec returns the reader of a column's values. They are written as the field's schema says or,
// with none, as the options say. It returns nil if the schema's values cannot be the column's.
func NewCodec(column *change.Column, schema *Schema, options Options) Codec {
	f := newFields(&change.Table{Columns: []change.Column{*column}}, []int{0}, &options)[0]
	if schema == nil && column.Source.Name == "" && f.kind == change.String {
		return textOrJSON
	}
	if schema != nil {
		wire, known := schema.wireType()
		switch {
		case schema.Name == variableDecimal && f.kind == change.String:
			return parseVariableDecimal
		case !known && f.kind == change.String:
			return textOrJSON
		case !known || !f.adopt(wire, schema, column):
			return nil
		}
	}
	if column.Source.Name == "json" {
		return spacedJSON
	}
	unsigned := column.Source.Name == "bigint" && f.kind == change.Decimal
	roundedUp, largest := roundedLimit(column.Type)
	return func(v *change.Vector, value []byte) bool {
		f := f
		if digits := bytes.TrimPrefix(value, []byte("-")); roundedUp != nil && bytes.Equal(digits, roundedUp) {
			value = slices.Concat(value[:len(value)-len(digits)], largest)
		}
		switch {
		case unsigned && value[0] == '"':
			f.encoding = asDecimalBytes
		case unsigned && value[0] == '-':
			f.encoding = asWrappedLong
		case unsigned:
			f.encoding = asDecimalNumber
		case f.kind == change.Int32 && (value[0] == 't' || value[0] == 'f'):
			f.encoding = asBoolean // a column declared BOOLEAN
		}
		rest := f.parse(v, value)
		return rest != nil && len(rest) == 0 && holds(v, column.Type)
	}
}

// roundedLimit returns the largest value of a decimal that is too long for a double, and the double that it
// rounds up to, which is out of the decimal's range. Both are nil for other types.
func roundedLimit(t change.Type) (roundedUp, largest []byte) {
	const doubleDigits = 15
	if t.Kind != change.Decimal || t.Precision <= doubleDigits {
		return nil, nil
	}
	largest = change.AppendScaled(nil, bytes.Repeat([]byte("9"), t.Precision), t.Scale)
	double, _ := rawjson.ParseFloat(largest, 64)
	return rawjson.AppendFloat(nil, double, 64), largest
}

// adopt takes the encoding that a schema names, and reports whether it gives values of the column.
func (f *field) adopt(wire wireType, schema *Schema, column *change.Column) bool {
	decimal := f.kind == change.Decimal || column.Source.Name == "decimal"
	switch {
	case wire.kind == change.Decimal:
		fits := f.kind == change.String || f.kind == change.Decimal && f.scale == schema.scale()
		f.encoding, f.scale = asDecimalBytes, schema.scale()
		return fits
	case decimal && wire.kind == change.String:
		f.encoding = asDecimalText
	case decimal && (wire.kind == change.Float64 || wire.kind == change.Int64):
		f.encoding = asDecimalNumber
	case f.kind == change.Binary && wire.kind == change.String: // only the options can tell base64 from hex
	case f.kind == change.Int32 && wire.kind == change.Bool, f.kind == change.Float32 && wire.kind == change.Float64:
	default:
		f.encoding = wire.encoding
		return change.Type{Kind: wire.kind}.WidensTo(column.Type)
	}
	return true
}

// holds reports whether the value just added keeps the promises of its type.
func holds(v *change.Vector, t change.Type) bool {
	switch last := v.Len() - 1; t.Kind {
	case change.Decimal:
		return v.Nulls[last] || v.FitsDigits(last, t.Precision)
	case change.Int32, change.Date:
		return v.Words[last] >= math.MinInt32 && v.Words[last] <= math.MaxInt32
	case change.String:
		return utf8.Valid(v.Bytes(last))
	default:
		return true
	}
}

func textOrJSON(v *change.Vector, value []byte) bool {
	start, rest := len(v.Data), value
	if value[0] == '"' {
		v.Data, rest = rawjson.ParseString(v.Data, value)
	} else {
		v.Data = append(v.Data, value...)
	}
	v.EndBytes()
	return rest != nil && utf8.Valid(v.Data[start:])
}

// spacedJSON reads a JSON column, and puts back the spaces that MySQL prints and Debezium leaves out.
func spacedJSON(v *change.Vector, value []byte) bool {
	start := len(v.Data)
	data, rest := rawjson.ParseString(v.Data, value)
	end, quoted := len(data), false
	for i := start; i < end; i++ {
		switch data = append(data, data[i]); {
		case data[i] == '"':
			quoted = !quoted
		case data[i] == '\\' && i+1 < end:
			i++
			data = append(data, data[i])
		case !quoted && (data[i] == ',' || data[i] == ':') && i+1 < end && data[i+1] != ' ':
			data = append(data, ' ')
		}
	}
	v.Data = append(data[:start], data[end:]...)
	v.EndBytes()
	return rest != nil && utf8.Valid(v.Data[start:])
}

// parseVariableDecimal reads PostgreSQL's numeric with no declared scale, as text.
func parseVariableDecimal(v *change.Vector, value []byte) bool {
	const mostDigits = 16383
	f := field{kind: change.String}
	var unscaled []byte
	for m := rawjson.Object(value); m.Next(); {
		switch string(m.Name) {
		case "scale":
			f.scale = int(rawjson.Integer(m.Value))
		case "value":
			unscaled, _ = parseBase64(nil, base64.StdEncoding, m.Value)
		}
	}
	return max(f.scale, -f.scale) <= mostDigits && f.appendUnscaled(v, unscaled)
}

// ParseDecimal adds a number in text to a vector of a decimal column.
func ParseDecimal(v *change.Vector, column *change.Column, number []byte) bool {
	f := field{kind: column.Type.Kind, encoding: asDecimalNumber, scale: max(column.Type.Scale, column.Source.Scale)}
	return f.parseDecimalText(v, number) && holds(v, column.Type)
}

// unavailableForms are the ways in which Debezium writes [Unavailable]: as text, as bytes in each
// mode, and in arrays and maps.
var unavailableForms = func() map[string]bool {
	codes := make([]string, len(Unavailable))
	for i := range codes {
		codes[i] = strconv.Itoa(int(Unavailable[i]))
	}
	quoted, encoded := `"`+Unavailable+`"`, `"`+base64.StdEncoding.EncodeToString([]byte(Unavailable))+`"`
	pair := "{" + quoted + ":" + quoted + "}"
	return map[string]bool{
		quoted: true, encoded: true, `"` + hex.EncodeToString([]byte(Unavailable)) + `"`: true,
		"[" + quoted + "]": true, "[" + encoded + "]": true, "[" + strings.Join(codes, ",") + "]": true,
		`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`: true, pair: true, strconv.Quote(pair): true,
	}
}()

// IsUnavailable reports whether a value is the stand-in for one that an update did not change.
func IsUnavailable(value []byte) bool {
	return len(value) > len(Unavailable) && len(value) < 5*len(Unavailable) && unavailableForms[string(value)]
}
