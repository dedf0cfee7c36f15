// Package keyindex finds the file and row number of a table's rows by key, in batches.
//
// It holds only facts that never change: "row R of file F has key K". Whether that row is still
// there is asked of the owner, so nothing is ever updated or deleted in place, and a key may occur
// any number of times. The facts are kept in two forms:
//
//	spans  consecutive integer keys in consecutive rows, as a first load brings them: 32 bytes a span
//	runs   everything else, sorted, at 24 bytes a row; small runs in memory, the others in files
//
// Runs of like size are merged, which drops the rows that are gone. The index is a cache: its files
// are checksummed but never synced, and after any error the owner builds a new one.
package keyindex

import (
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

const (
	// minSpan bounds the spans of a table, each of which costs every Find a search.
	minSpan = 128
	// maxRecent is how many entries gather before they are sorted into a run.
	maxRecent = 1 << 18
	// fanIn is how many runs of one size are merged.
	fanIn = 4
	// keysPerCore is the least work that is worth a core of its own.
	keysPerCore = 4096
)

// Place is a row of a file. The owner numbers the files, and never uses a number again.
type Place struct{ File, Row uint32 }

// Rows says which places still hold a row. One that is gone never comes back. Find asks from
// several goroutines at once.
type Rows interface {
	Live(Place) bool
	// HasFile reports whether any place of a file may be live.
	HasFile(file uint32) bool
}

type entry struct {
	Key
	Place
}

const entrySize = int(unsafe.Sizeof(entry{}))

type span struct {
	First Key
	At    Place
	Count uint32
}

// Index is one table's index. It is not safe for concurrent use, and keeps no file open.
type Index struct {
	dir    string
	rows   Rows
	spans  []span
	runs   []*run // oldest first
	recent []entry
}

// New returns an empty index, which makes the folder when it outgrows memory.
func New(dir string, rows Rows) *Index { return &Index{dir: dir, rows: rows} }

// Add records the keys of consecutive rows.
func (x *Index) Add(keys []Key, at Place) error {
	for len(keys) > 0 {
		first, count := keys[0], 1
		for count < len(keys) && keys[count] == (Key{first.High, first.Low + uint64(count)}) && keys[count].Low != 0 {
			count++
		}
		if count >= minSpan {
			x.spans = append(x.spans, span{first, at, uint32(count)})
		} else {
			if len(x.recent)+count > cap(x.recent) {
				// Doubling leaves less garbage than append's small steps.
				x.recent = slices.Grow(x.recent, max(count, min(len(x.recent), maxRecent-len(x.recent))))
			}
			for i, key := range keys[:count] {
				x.recent = append(x.recent, entry{key, Place{at.File, at.Row + uint32(i)}})
			}
		}
		keys, at.Row = keys[count:], at.Row+uint32(count)
		if len(x.recent) >= maxRecent-minSpan {
			if err := x.sealRecent(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Find returns a live place for each key that has one, in any order. No place comes twice, so a key
// that is given n times finds up to n rows.
func (x *Index) Find(keys []Key) ([]Place, error) {
	if len(keys) == 0 || len(x.spans)+len(x.runs)+len(x.recent) == 0 {
		return nil, nil
	}
	wanted := make([]entry, len(keys))
	var tasks errgroup.Group
	tasks.Go(x.sealRecent)
	for i, key := range keys {
		wanted[i].Key = key
	}
	sortEntries(wanted)
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	x.recent = nil
	x.spans = slices.DeleteFunc(x.spans, func(s span) bool { return !x.rows.HasFile(s.At.File) })
	shares := deal(wanted, min(runtime.GOMAXPROCS(0), 1+len(wanted)/keysPerCore))
	found := make([][]Place, len(shares))
	for i, share := range shares {
		tasks.Go(func() (err error) {
			found[i], err = x.findSorted(share)
			return err
		})
	}
	err := tasks.Wait()
	return slices.Concat(found...), err
}

// deal cuts sorted entries into at most so many shares, and keeps equal keys together.
func deal(entries []entry, count int) (shares [][]entry) {
	for ; len(entries) > 0; count-- {
		end := max(len(entries)/count, 1)
		for end < len(entries) && entries[end].Key == entries[end-1].Key {
			end++
		}
		shares, entries = append(shares, entries[:end]), entries[end:]
	}
	return shares
}

func (x *Index) findSorted(wanted []entry) (found []Place, err error) {
	wanted, found = x.findInSpans(wanted, make([]Place, 0, len(wanted)))
	for i := len(x.runs) - 1; i >= 0 && len(wanted) > 0 && err == nil; i-- {
		wanted, found, err = x.findInRun(x.runs[i], wanted, found)
	}
	return found, err
}

// findInSpans appends to found, and returns the keys that are still wanted.
func (x *Index) findInSpans(wanted []entry, found []Place) ([]entry, []Place) {
	const met = 1 // in the otherwise unused file number of a wanted key
	for _, s := range x.spans {
		var last *entry
		for i := firstAtLeast(wanted, s.First); i < len(wanted); i++ {
			e := &wanted[i]
			if e.High != s.First.High || e.Low-s.First.Low >= uint64(s.Count) {
				break
			}
			place := Place{s.At.File, s.At.Row + uint32(e.Low-s.First.Low)}
			if e.File != met && (last == nil || last.Key != e.Key) && x.rows.Live(place) {
				found, e.File, last = append(found, place), met, e
			}
		}
	}
	return slices.DeleteFunc(wanted, func(e entry) bool { return e.File == met }), found
}

func (x *Index) findInRun(r *run, wanted []entry, found []Place) ([]entry, []Place, error) {
	c := r.cursor(x.dir)
	defer c.close()
	missing := wanted[:0]
	for _, e := range wanted {
		met := false
		for c.seek(e.Key); !met && c.valid() && c.rest[0].Key == e.Key; c.rest = c.rest[1:] {
			if met = x.rows.Live(c.rest[0].Place); met {
				found = append(found, c.rest[0].Place)
			}
		}
		if !met {
			missing = append(missing, e)
		}
	}
	return missing, found, c.err
}

// sealRecent turns the recent entries into a run, and merges the newest runs if they have piled up.
func (x *Index) sealRecent() error {
	if len(x.recent) == 0 {
		return nil
	}
	sortEntries(x.recent)
	x.runs = append(x.runs, &run{Count: len(x.recent), entries: x.recent})
	full := x.recent
	x.recent = nil
	from, total := len(x.runs)-1, 0
	for i := len(x.runs) - 1; i >= 0; i-- {
		if x.runs[i].Count*(fanIn-1) <= total+total/8 {
			from = i
		}
		total += x.runs[i].Count
	}
	if from == len(x.runs)-1 && x.runs[from].Count <= maxInMemory {
		return nil
	}
	x.recent = full[:0] // the merge copies it, and more keys may be on their way
	return x.mergeFrom(from, false)
}

// Memory returns the bytes that the index holds.
func (x *Index) Memory() int {
	size := cap(x.spans)*int(unsafe.Sizeof(span{})) + cap(x.recent)*entrySize
	for _, r := range x.runs {
		size += cap(r.entries)*entrySize + cap(r.Blocks)*int(unsafe.Sizeof(block{}))
	}
	return size
}

// Remove deletes the index's folder.
func (x *Index) Remove() error { return os.RemoveAll(x.dir) }
