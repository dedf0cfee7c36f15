// Package lookup finds a table's rows by the values of some of their columns, from a copy on local disk.
//
// It is a cache that lasts as long as the process: nothing is synced, and what an earlier run left is
// deleted. Whoever starts a [Table] gives it the rows so far, and then every change in order.
//
// The keys in Pebble are:
//
//	table, 0, identity          -> copies, row
//	table, index, values, identity -> nothing
//
// An index entry is only a hint, which is checked against its row, so that writes need no reads.
package lookup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"lakelog/protocol/change"
)

// Store holds the look-ups of any number of tables. It touches the disk only once one is started.
// One goroutine uses it at a time, and one each of its tables and spaces, which may work side by side.
type Store struct {
	parent, dir string
	fs          vfs.FS
	db          *disk
	started     uint32
}

// dirPrefix starts the name of each store's own folder.
const dirPrefix = "lakelog-rows-"

// NewStore returns a store that keeps its files under a folder, and removes those that dead processes
// left there. The writers of several lakes may share the folder.
func NewStore(folder string) (*Store, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, entry := range entries {
		if dir := filepath.Join(folder, entry.Name()); strings.HasPrefix(entry.Name(), dirPrefix) {
			if lock, held := pebble.LockDirectory(dir, vfs.Default); held == nil {
				err = errors.Join(err, os.RemoveAll(dir), lock.Close())
			}
		}
	}
	return &Store{parent: folder, fs: vfs.Default}, err
}

// Start returns an empty look-up for rows of a schema.
func (s *Store) Start(schema *change.Table) (*Table, error) {
	table, err := s.next()
	table.schema, table.identity = schema, schema.Identity()
	if err != nil {
		return nil, err
	}
	return &table, nil
}

// next returns a table with a range of keys of its own.
func (s *Store) next() (Table, error) {
	if s.db == nil {
		if err := s.open(); err != nil {
			return Table{}, fmt.Errorf("open the row look-up in %s: %w", s.parent, err)
		}
	}
	s.started++
	return Table{db: s.db, number: s.started}, nil
}

func (s *Store) open() (err error) {
	if err := os.MkdirAll(s.parent, 0o700); err != nil {
		return err
	}
	// A writer that has been fenced, but has not yet noticed, must not share the files of this one.
	if s.dir, err = os.MkdirTemp(s.parent, dirPrefix); err != nil {
		return err
	}
	db, err := openDisk(s.fs, s.dir)
	if err != nil {
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	s.db = db
	return nil
}

// Close deletes the store's files.
func (s *Store) Close() error {
	if s.db == nil {
		return nil
	}
	return errors.Join(s.db.Close(), os.RemoveAll(s.dir))
}

// appendRow appends a row's values: for each, 0 if it is null, or else its length plus one and itself.
func appendRow(data []byte, batch *change.Batch, row int) []byte {
	for i := range batch.Columns {
		switch v := &batch.Columns[i]; {
		case v.Nulls[row]:
			data = append(data, 0)
		case v.InWords:
			data = binary.AppendVarint(append(data, 1), v.Words[row])
		default:
			data = append(binary.AppendUvarint(data, uint64(len(v.Bytes(row)))+1), v.Bytes(row)...)
		}
	}
	return data
}

// decodeRow adds a stored row to a batch, and returns how many copies of it the table has.
func decodeRow(batch *change.Batch, data []byte) (copies uint64) {
	copies, n := binary.Uvarint(data)
	data = data[n:]
	batch.Ops = append(batch.Ops, change.Read)
	for i := range batch.Columns {
		head, n := binary.Uvarint(data)
		data = data[n:]
		switch v := &batch.Columns[i]; {
		case head == 0:
			v.AppendNull()
		case v.InWords:
			word, n := binary.Varint(data)
			v.AppendWord(word)
			data = data[n:]
		default:
			v.AppendBytes(data[:head-1])
			data = data[head-1:]
		}
	}
	return copies
}
