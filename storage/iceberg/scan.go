package iceberg

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"lakelog/protocol/change"
	"lakelog/storage/lake"
	"lakelog/storage/objects"
	"lakelog/storage/parquet"
)

// A scan decodes this many row groups at once, each up to batchesAhead before its turn.
var parallelGroups = min(runtime.GOMAXPROCS(0), 6)

const batchesAhead = 12

func openFile(ctx context.Context, store objects.Store, location string) (*parquet.File, objects.Reader, error) {
	source, err := store.Open(ctx, location)
	if err != nil {
		return nil, nil, err
	}
	file, err := parquet.Open(source, source.Size())
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", location, err), source.Close())
	}
	return file, source, nil
}

func checkExists(ctx context.Context, store objects.Store, location string) error {
	file, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	return file.Close()
}

// readFile reads one file on the caller's goroutine.
func readFile(ctx context.Context, store objects.Store, location string, query parquet.Query, yield lake.Yield) error {
	file, source, err := openFile(ctx, store, location)
	if err != nil {
		return err
	}
	return errors.Join(file.Read(query, yield), source.Close())
}

// piece is consecutive rows of a file, deleted ones included.
type piece struct {
	file  *dataFile
	first uint32
	rows  *change.Batch
}

// scanFiles yields the columns of settled files in order, on the caller's goroutine.
func scanFiles(ctx context.Context, store objects.Store, files []*dataFile, columns *change.Table, yield func(piece) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := scan{store: store, columns: columns, turns: make(chan chan piece, parallelGroups-1)}
	s.workers, ctx = errgroup.WithContext(ctx)
	s.workers.Go(func() error {
		defer close(s.turns)
		for _, f := range files {
			if err := s.start(ctx, f); err != nil {
				return err
			}
		}
		return nil
	})
	for turn := range s.turns {
		for p := range turn {
			if err := yield(p); err != nil {
				cancel()
				_ = s.workers.Wait() // they only report the cancellation
				return err
			}
		}
	}
	return s.workers.Wait()
}

type scan struct {
	store   objects.Store
	columns *change.Table
	workers *errgroup.Group
	// turns holds, in order, a channel for each row group being read.
	turns chan chan piece
}

// start gives each row group of a file a worker, as turns come free.
func (s *scan) start(ctx context.Context, f *dataFile) error {
	file, source, err := openFile(ctx, s.store, f.location)
	if err != nil {
		return err
	}
	var reading sync.WaitGroup
	defer s.workers.Go(func() error {
		reading.Wait()
		return source.Close()
	})
	for group := range file.Groups() {
		turn := make(chan piece, batchesAhead)
		if err := send(ctx, s.turns, turn); err != nil {
			return err
		}
		reading.Add(1)
		s.workers.Go(func() error {
			defer reading.Done()
			defer close(turn)
			next, _ := file.GroupRows(group)
			err := file.ReadGroup(group, parquet.Query{Table: s.columns}, func(rows *change.Batch) error {
				p := piece{f, uint32(next), rows}
				next += int64(rows.Len())
				return send(ctx, turn, p)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", f.location, err)
			}
			return nil
		})
	}
	return nil
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// scanLive yields the rows of settled files that are not deleted, in order.
func scanLive(ctx context.Context, store objects.Store, files []*dataFile, columns *change.Table, yield lake.Yield) error {
	return scanFiles(ctx, store, files, columns, func(p piece) error {
		if dropRows(p.rows, p.first, p.file.deleted); p.rows.Len() == 0 {
			p.rows.Release()
			return nil
		}
		return yield(p.rows)
	})
}

// dropRows closes up a batch, which starts at row first of its file, over the file's deleted rows.
func dropRows(batch *change.Batch, first uint32, deleted *roaring.Bitmap) {
	var gaps []int
	next := deleted.Iterator()
	for next.AdvanceIfNeeded(first); next.HasNext() && int(next.PeekNext()-first) < batch.Len(); {
		gaps = append(gaps, int(next.Next()-first))
	}
	if len(gaps) == 0 {
		return
	}
	kept := batch.Len() - len(gaps)
	gaps = append(gaps, batch.Len())
	for i := range batch.Columns {
		closeGaps(&batch.Columns[i], gaps)
	}
	batch.Truncate(kept)
}

// closeGaps moves the values between rising gaps down over them. The last gap is the vector's end.
func closeGaps(v *change.Vector, gaps []int) {
	to, size := gaps[0], uint32(0)
	if !v.InWords && to > 0 {
		size = v.Ends[to-1]
	}
	for i, gap := range gaps[:len(gaps)-1] {
		from, end := gap+1, gaps[i+1]
		copy(v.Nulls[to:], v.Nulls[from:end])
		if v.InWords {
			copy(v.Words[to:], v.Words[from:end])
		} else {
			shift := v.Ends[gap] - size
			size += uint32(copy(v.Data[size:], v.Data[v.Ends[gap]:v.Ends[end-1]]))
			for j, stop := range v.Ends[from:end] {
				v.Ends[to+j] = stop - shift
			}
		}
		to += end - from
	}
}
