package intake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lakelog/protocol/change"
	"lakelog/protocol/debezium"
	"lakelog/protocol/inbound"
	"lakelog/protocol/rawjson"
)

// binding is how the members of rows of one shape go into one version of a table.
type binding struct {
	schema  *change.Table
	members []member
	// key holds the names in the records' keys.
	key []string
}

type member struct {
	name string
	// place is -1 for a member that the table has no column for.
	place int
	inKey bool
	// untyped is set for a member that has only ever been null.
	untyped bool
	codec   debezium.Codec
}

// errOtherShape says that a row with no schema has other members than the one before.
var errOtherShape = errors.New("its members are not those of its schema")

// addRows adds a message's rows to its table's batch.
func (ts *tables) addRows(t *table, m *inbound.Message) error {
	if b := t.bindings[m.Shape]; b != nil && b.schema == t.Schema && b.hasKey(m.Key) && len(t.Renamed) == 0 {
		if err := ts.parse(t, b, m); !errors.Is(err, errOtherShape) {
			return err
		}
	}
	// A row that cannot be read must not change its table's columns.
	saved, events, current, start := *t, len(ts.events), ts.current, ts.start
	b, err := ts.bind(t, m)
	if err == nil && t.Stopped == "" {
		err = ts.parse(t, b, m)
	}
	if err != nil {
		*t, ts.events, ts.current, ts.start = saved, ts.events[:events], current, start
		return err
	}
	const mostShapes = 256
	if t.bindings == nil || len(t.bindings) >= mostShapes {
		t.bindings = map[*inbound.Shape]*binding{}
	}
	t.bindings[m.Shape] = b
	return nil
}

func (b *binding) hasKey(key []byte) bool {
	i := 0
	for m := rawjson.Object(key); m.Next(); i++ {
		if i == len(b.key) || string(m.Name) != b.key[i] && m.Key() != b.key[i] {
			return false
		}
	}
	return i == len(b.key)
}

// bind makes a table fit a message's rows.
func (ts *tables) bind(t *table, m *inbound.Message) (*binding, error) {
	shape, b := m.Shape, new(binding)
	if shape == nil && m.After != nil {
		shape = inbound.Infer(m.After)
	} else if shape == nil {
		shape = inbound.Infer(m.Before)
	}
	key := rawjson.Object(m.Key)
	for key.Next() {
		b.key = append(b.key, key.Key())
	}
	if err := checkShape(shape, b.key, m.Key == nil || key.Whole()); err != nil {
		return nil, err
	}
	if t.Schema == nil && !slices.ContainsFunc(shape.Columns, func(c change.Column) bool { return c.Type.Kind != "" }) {
		return nil, errors.New("it is the table's first row, has no schema and holds only nulls, so no column's type can be told")
	}
	// A row from before the last schema change does not undo it, and nor does one that may be only a key.
	outdated := before(&m.Place, &t.Defined)
	if t.Schema == nil || !outdated && (m.Shape != nil || m.After != nil || m.Key == nil) {
		ts.reshape(t, reshaping{columns: shape.Columns, key: b.key, renamed: t.Renamed, keepTypes: t.Declared || m.Shape == nil})
		t.Renamed = nil
	}
	b.schema = t.Schema
	for i, column := range shape.Columns {
		next := member{name: column.Name, place: slices.IndexFunc(t.Schema.Columns, func(c change.Column) bool { return c.Name == column.Name })}
		if next.untyped = next.place < 0 && column.Type.Kind == "" && !outdated; next.place >= 0 {
			target := &t.Schema.Columns[next.place]
			next.inKey = slices.Contains(t.Schema.Key, target.ID)
			if next.codec = shape.Codec(i, target, ts.options.Encoding, ts.options.Zone); next.codec == nil {
				return nil, fmt.Errorf("its schema makes column %q a %s, where the table has a %s", column.Name, column.Type, target.Type)
			}
		}
		b.members = append(b.members, next)
	}
	return b, nil
}

// checkShape refuses, before the table is touched, a row that could be no table's.
func checkShape(shape *inbound.Shape, key []string, keyIsObject bool) error {
	kinds := map[string]change.Kind{}
	for _, column := range shape.Columns {
		kinds[column.Name] = column.Type.Kind
	}
	switch i := slices.IndexFunc(key, func(name string) bool { return kinds[name] == "" }); {
	case !keyIsObject:
		return errors.New("its key is not a JSON object")
	case len(kinds) == 0 || len(kinds) < len(shape.Columns):
		return errors.New("its row has no columns, or one of them twice")
	case i >= 0:
		return fmt.Errorf("its row has no value for %q, which is in its key", key[i])
	}
	return nil
}

func (ts *tables) parse(t *table, b *binding, m *inbound.Message) error {
	if t.patch.Rows == nil {
		t.patch.Rows = change.NewBatch(t.Schema)
	}
	start := t.patch.Rows.Len()
	if ts.current != t {
		ts.current, ts.start = t, start
	}
	var err error
	keyed := len(t.Schema.Key) > 0
	switch {
	case m.Op == inbound.Update && !keyed && m.Before == nil:
		return errors.New("it updates a table with no key and has no before image; in PostgreSQL, set REPLICA IDENTITY FULL")
	// Debezium writes a change of key as a delete and an insert, and Canal as an update.
	case m.Op == inbound.Delete, m.Op == inbound.Update && (!keyed || m.Shape != nil && m.Shape.Textual):
		err = b.parseRow(&t.patch, m.Before, change.Delete, m)
	}
	if err == nil && m.Op != inbound.Delete {
		err = b.parseRow(&t.patch, m.After, change.Insert, m)
	}
	if err != nil {
		t.truncateRows(start)
	}
	return err
}

func (t *table) truncateRows(n int) {
	rows := t.patch.Rows
	if rows == nil {
		return
	}
	rows.Truncate(n)
	t.patch.Kept = slices.DeleteFunc(t.patch.Kept, func(kept change.Kept) bool { return kept.Row >= n })
}

func (b *binding) parseRow(patch *change.Patch, text []byte, op change.Op, message *inbound.Message) error {
	rows, row, kept := patch.Rows, patch.Rows.Len(), len(patch.Kept)
	keyed := len(b.schema.Key) > 0
	keyOnly, count := keyed && op == change.Delete, 0
	m := rawjson.Object(text)
	for ; m.Next(); count++ {
		next := b.member(&m, count)
		switch null := rawjson.IsNull(m.Value); {
		case keyOnly && (next == nil || !next.inKey):
		case next == nil || next.untyped && !null:
			return errOtherShape
		case next.place < 0 || null:
		case rows.Columns[next.place].Len() > row:
			return fmt.Errorf("it has column %q twice", next.name)
		case keyed && message.MayOmit && !next.inKey && debezium.IsUnavailable(m.Value):
			// After a change of key, the value is that of the row deleted just before.
			from := row
			if message.Op != inbound.Update && row > 0 && rows.Ops[row-1] == change.Delete {
				from--
			}
			patch.Kept = append(patch.Kept, change.Kept{Row: row, Column: next.place, From: from})
		case !next.codec(&rows.Columns[next.place], m.Value):
			return fmt.Errorf("the value of column %q is not a %s", next.name, b.schema.Columns[next.place].Type)
		}
	}
	if !m.Whole() {
		return errors.New("its row is not a JSON object")
	}
	if !keyOnly && count != len(b.members) {
		return errOtherShape
	}
	slices.SortFunc(patch.Kept[kept:], func(a, b change.Kept) int { return cmp.Compare(a.Column, b.Column) })
	return b.endRow(rows, op)
}

// member returns the member that an object has come to, which is usually the next in order.
func (b *binding) member(m *rawjson.Members, expected int) *member {
	if expected < len(b.members) && string(m.Name) == b.members[expected].name {
		return &b.members[expected]
	}
	name := m.Key()
	if i := slices.IndexFunc(b.members, func(other member) bool { return other.name == name }); i >= 0 {
		return &b.members[i]
	}
	return nil
}

// endRow makes null the columns that have no value.
func (b *binding) endRow(rows *change.Batch, op change.Op) error {
	row := rows.Len()
	for i := range rows.Columns {
		v := &rows.Columns[i]
		if v.Len() == row {
			v.AppendNull()
		}
		if v.Nulls[row] && slices.Contains(b.schema.Key, b.schema.Columns[i].ID) {
			return fmt.Errorf("its key column %q is null", b.schema.Columns[i].Name)
		}
	}
	rows.Ops = append(rows.Ops, op)
	return nil
}
