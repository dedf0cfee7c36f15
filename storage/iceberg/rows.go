package iceberg

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"lakelog/protocol/change"
	"lakelog/storage/keyindex"
	"lakelog/storage/lake"
	"lakelog/storage/parquet"
)

var keyBuffers = sync.Pool{New: func() any { return new([]keyindex.Key) }}

func (t *table) Load(ctx context.Context, rows *change.Batch) error {
	return t.use(ctx, func() error {
		buffer := keyBuffers.Get().(*[]keyindex.Key)
		defer keyBuffers.Put(buffer)
		*buffer = t.keysOf((*buffer)[:0], rows)
		if len(t.schema.Key) > 0 {
			replaced, err := t.findApplied(ctx, *buffer)
			if err != nil {
				return err
			}
			t.deleteAt(replaced)
		}
		return t.put(loadedFile, rows, *buffer)
	})
}

func (t *table) Apply(ctx context.Context, changes lake.Changes) error {
	return t.use(ctx, func() error {
		buffer := keyBuffers.Get().(*[]keyindex.Key)
		wanted := (*buffer)[:0]
		defer func() { *buffer = wanted; keyBuffers.Put(buffer) }()
		for _, rows := range changes.Remove {
			wanted = t.keysOf(wanted, rows)
			rows.Release()
		}
		keys := make([][]keyindex.Key, len(changes.Put))
		for i, rows := range changes.Put {
			keys[i] = t.keysOf(nil, rows)
			for row, op := range rows.Ops {
				if op != change.Insert && len(t.schema.Key) > 0 {
					wanted = append(wanted, keys[i][row])
				}
			}
		}
		gone, err := t.find(ctx, wanted)
		if err != nil {
			return err
		}
		t.deleteAt(gone)
		for i, rows := range changes.Put {
			if err := t.put(changedFile, rows, keys[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *table) deleteAt(places []keyindex.Place) {
	for f, rows := range t.byFile(places) {
		f.delete(rows)
		t.unseen, t.newRows = true, true
	}
}

// put appends rows to the file of a kind, and their keys to the indexes.
func (t *table) put(kind string, rows *change.Batch, keys []keyindex.Key) error {
	if rows.Len() == 0 {
		rows.Release()
		return nil
	}
	t.newRows = true
	return t.place(kind, rows, keys)
}

// place is put for rows that may only be moving to other files.
func (t *table) place(kind string, rows *change.Batch, keys []keyindex.Key) error {
	if t.spec.NumFields() > 0 {
		return t.putPartitioned(kind, rows, keys)
	}
	f, err := t.write(kind, rows)
	if err == nil {
		t.added(f, kind, keys)
	}
	return err
}

// added counts and indexes the rows that a file has just taken.
func (t *table) added(f *dataFile, kind string, keys []keyindex.Key) {
	at := keyindex.Place{File: f.number, Row: uint32(f.rows)}
	f.rows += int64(len(keys))
	t.unseen = true
	if f.indexed {
		t.dropFaultyIndex(indexFault(t.index.Add(keys, at)))
	}
	if t.overlay != nil && kind != loadedFile {
		t.dropFaultyIndex(indexFault(t.overlay.Add(keys, at)))
	}
}

// write returns the file that took the rows.
func (t *table) write(kind string, rows *change.Batch) (*dataFile, error) {
	for f := t.filling[kind]; ; {
		if f != nil && f.output != nil {
			if err := f.output.write(rows); !errors.Is(err, errEnded) {
				return f, err
			}
			f.output.end(nil)
		}
		// The file outlives this call, so it is written under the writer's own context.
		writer, err := startFile(t.writer.ctx, t.writer.store, t.state.newDataFile(kind), parquetFields(t.schema), placement{spec: t.spec})
		if err != nil {
			return nil, err
		}
		f = t.add(writer.location, writer.Partition)
		f.output, f.indexed, t.filling[kind] = t.writer.outputs.add(writer), true, f
	}
}

func (t *table) Alter(ctx context.Context, schema *change.Table, fills map[change.ColumnID]change.Vector) error {
	return t.use(ctx, func() error {
		if err := settle(t.data, nil); err != nil {
			return err
		}
		t.stopRewrites()
		t.unseen = true
		partitioning, err := t.layOut(cmp.Or(t.state.Name, schema.Name), schema)
		if err != nil {
			return err
		}
		if len(fills) > 0 || confusesTrino(t.schema, schema) || t.movesRows(partitioning, schema) {
			t.newRows = t.newRows || len(fills) > 0
			return t.rewriteAll(ctx, schema, partitioning, fills)
		}
		sameKeys := slices.EqualFunc(identity(t.schema).Columns, identity(schema).Columns, func(a, b change.Column) bool {
			return a.ID == b.ID && (a.Type == b.Type || b.Type.Kind == change.Int64)
		})
		if t.schema = schema; !sameKeys {
			t.dropIndex()
		}
		for _, f := range t.data {
			if f.entry, err = widenBounds(f.entry, schema, placement{t.spec, f.partition}); err != nil {
				return err
			}
		}
		return nil
	})
}

// confusesTrino reports whether a float widens, or a decimal past 18 digits. The specification allows
// both with no rewrite, but Trino then fails any filter on the column, on the old files' statistics.
func confusesTrino(before, after *change.Table) bool {
	return slices.ContainsFunc(after.Columns, func(wide change.Column) bool {
		place := before.Index(wide.ID)
		if place < 0 {
			return false
		}
		narrow := before.Columns[place].Type
		return narrow.InWords() != wide.Type.InWords() || narrow.Kind == change.Float32 && wide.Type.Kind == change.Float64
	})
}

// rewriteAll writes every row again, with a value in some added columns. Format version 2 has no defaults.
func (t *table) rewriteAll(ctx context.Context, schema *change.Table, partitioning *iceberg.PartitionSpec, fills map[change.ColumnID]change.Vector) error {
	files := t.data
	if err := settle(files, nil); err != nil {
		return err
	}
	t.startOver(schema)
	t.spec, t.unseen = partitioning, true
	var keys []keyindex.Key
	return scanLive(ctx, t.writer.store, files, schema, func(rows *change.Batch) error {
		for id, value := range fills {
			column := &rows.Columns[schema.Index(id)]
			column.Truncate(0)
			for range rows.Len() {
				column.AppendFrom(&value, 0)
			}
		}
		keys = t.keysOf(keys[:0], rows)
		return t.place(changedFile, rows, keys)
	})
}

func (t *table) Fetch(ctx context.Context, keys *change.Batch, yield lake.Yield) error {
	return t.look(ctx, func() error {
		places, err := t.find(ctx, keyindex.AppendKeys(nil, keys, identity(t.schema).Identity(), true))
		if err != nil {
			return err
		}
		for f, rows := range t.byFile(places) {
			query := parquet.Query{Table: t.schema}
			for row := range roaring.Values(rows) {
				query.Rows = append(query.Rows, int64(row))
			}
			if err := settle([]*dataFile{f}, nil); err != nil {
				return err
			}
			if err := readFile(ctx, t.writer.store, f.location, query, yield); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *table) Freeze(ctx context.Context) (lake.Scan, error) {
	var files []*dataFile
	var schema *change.Table
	err := t.look(ctx, func() error {
		err := settle(t.data, nil)
		files, schema = frozen(t.data), t.schema
		return err
	})
	return func(ctx context.Context, columns []change.ColumnID, yield lake.Yield) error {
		return asTableFault(scanLive(ctx, t.writer.store, files, schema.Project(columns), yield))
	}, err
}
