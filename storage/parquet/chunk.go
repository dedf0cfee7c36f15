package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"runtime"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakelog/protocol/change"
)

// A page ends at whichever comes first. A reader of one row decodes one page of each column.
const (
	pageRows  = 20_000
	pageBytes = 1 << 20
)

// chunk is one column of a row group, encoded but not yet placed in a file.
type chunk struct {
	columnTotals
	// data holds each page, with its header.
	data       [][]byte
	plainSize  int64
	levels     int64
	dictionary bool
	pages      []format.PageLocation
}

// There is no use in more encoders than cores.
var (
	encoders     = sync.Pool{New: func() any { return new(encoder) }}
	encoderSlots = make(chan struct{}, runtime.GOMAXPROCS(0))
)

func (c *chunk) placedAt(offset int64, field *Field) (format.ColumnChunk, format.OffsetIndex) {
	pages := c.pages
	for i := range pages {
		pages[i].Offset += offset
	}
	physical, _ := field.physical()
	dataPages := format.PageEncodingStats{PageType: format.DataPage, Encoding: format.Plain, Count: int32(len(pages))}
	meta := format.ColumnMetaData{
		Type: physical, PathInSchema: field.path(), Codec: format.Zstd, Encoding: []format.Encoding{format.Plain, format.RLE},
		NumValues: c.levels, TotalUncompressedSize: c.plainSize, TotalCompressedSize: c.size,
		DataPageOffset: pages[0].Offset, Statistics: c.footerStatistics(field),
	}
	if c.dictionary {
		meta.DictionaryPageOffset, dataPages.Encoding = offset, format.RLEDictionary
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		meta.EncodingStats = []format.PageEncodingStats{{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1}}
	}
	meta.EncodingStats = append(meta.EncodingStats, dataPages)
	return format.ColumnChunk{MetaData: meta}, format.OffsetIndex{PageLocations: pages}
}

// encoder holds the buffers for encoding one chunk after another. It takes a page of values at a time, so
// they stay in the processor's cache until they are compressed.
type encoder struct {
	field *Field
	chunk *chunk
	// nulls has the chunk's rows so far, and values the values of the last page.
	nulls      []bool
	values     values
	dictionary dictionary
	compressor compressor
	choice     *choice
	// columnBytes is the size in memory of the chunk's rows.
	columnBytes int

	repeats, defined, runs, page []byte
}

// unread is the rows of one column that are still to be encoded.
type unread struct {
	batches    []*change.Batch
	place, row int
}

func (e *encoder) encode(field *Field, batches []*change.Batch, place int, chosen *choice) (_ *chunk, err error) {
	c, column := new(chunk), unread{batches: batches, place: place}
	e.field, e.chunk, e.choice, e.columnBytes = field, c, chosen, 0
	for _, batch := range batches {
		e.columnBytes += batch.Columns[place].Size()
	}
	if c.dictionary = e.buildDictionary(column); c.dictionary {
		err = e.writeDictionaryPages()
	} else {
		err = e.writePlainPages(column)
	}
	if e.chunk = nil; c.nulls > 0 && !field.optional() {
		return nil, errors.New("a required column holds a null")
	}
	return c, err
}

// gatherPage takes the rows of the next page.
func (e *encoder) gatherPage(column *unread) {
	e.values.reset(e.field)
	for rows := 0; len(column.batches) > 0 && rows < pageRows && len(e.values.plain) < pageBytes; {
		from := &column.batches[0].Columns[column.place]
		end := e.values.gather(from, column.row, min(from.Len(), column.row+pageRows-rows))
		e.nulls, rows = append(e.nulls, from.Nulls[column.row:end]...), rows+end-column.row
		if column.row = end; end == from.Len() {
			column.batches, column.row = column.batches[1:], 0
		}
	}
}

// buildDictionary reports whether a dictionary makes the values smaller. It gives up as soon as that is unlikely.
func (e *encoder) buildDictionary(column unread) bool {
	if physical, _ := e.field.physical(); e.field.isList() || physical == format.Boolean || physical == format.FixedLenByteArray {
		return false
	}
	e.dictionary.reset(e.field)
	for e.nulls = e.nulls[:0]; len(column.batches) > 0; {
		if e.gatherPage(&column); !e.dictionary.add(&e.values) {
			return false
		}
	}
	return e.dictionary.saves()
}

func (e *encoder) writeDictionaryPages() error {
	distinct := &e.dictionary.entries
	e.chunk.bounds, e.page = boundsOf(e.field, distinct), distinct.appendPlain(e.page[:0])
	header := format.DictionaryPageHeader{NumValues: int32(distinct.len()), Encoding: format.Plain}
	if err := e.writePage(&format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}); err != nil {
		return err
	}
	indexes := e.dictionary.indexes
	for nulls := range slices.Chunk(e.nulls, pageRows) {
		present := len(nulls) - countNulls(nulls)
		if err := e.writeDataPage(nulls, present, indexes[:present]); err != nil {
			return err
		}
		indexes = indexes[present:]
	}
	return nil
}

func (e *encoder) writePlainPages(column unread) error {
	for len(column.batches) > 0 {
		e.nulls = e.nulls[:0]
		e.gatherPage(&column)
		e.chunk.bounds.add(boundsOf(e.field, &e.values), e.field)
		if err := e.writeDataPage(e.nulls, e.values.len(), nil); err != nil {
			return err
		}
	}
	return nil
}

func countNulls(nulls []bool) int { return bytes.Count(asBytes(nulls), []byte{1}) }

// writeDataPage writes the indexes of a chunk with a dictionary, or else the gathered values.
func (e *encoder) writeDataPage(nulls []bool, present int, indexes []int32) (err error) {
	header := format.DataPageHeader{
		NumValues: int32(len(nulls)), Encoding: format.Plain,
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(len(nulls) - present)},
	}
	e.page = e.page[:0]
	if e.field.isList() {
		e.listLevels(nulls)
		header.NumValues = int32(len(e.defined))
		err = errors.Join(e.appendLevels(e.repeats, 1), e.appendLevels(e.defined, 2))
	} else if e.field.optional() {
		err = e.appendPresence(nulls, present)
	}
	if err != nil {
		return err
	}
	if e.chunk.dictionary {
		header.Encoding = format.RLEDictionary
		if e.runs, err = new(rle.DictionaryEncoding).EncodeInt32(e.runs, indexes); err != nil {
			return err
		}
		e.page = append(e.page, e.runs...)
	} else {
		e.page = e.values.appendPlain(e.page)
	}
	c, start := e.chunk, e.chunk.size
	err = e.writePage(&format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)})
	c.pages = append(c.pages, format.PageLocation{Offset: start, CompressedPageSize: int32(c.size - start), FirstRowIndex: c.rows})
	c.levels, c.rows, c.nulls = c.levels+int64(header.NumValues), c.rows+int64(len(nulls)), c.nulls+header.Statistics.NullCount
	return err
}

func (e *encoder) appendPresence(nulls []bool, present int) error {
	if present == len(nulls) {
		e.runs = append(binary.AppendUvarint(e.runs[:0], uint64(present)<<1), 1)
		e.appendRuns()
		return nil
	}
	e.defined = append(e.defined[:0], asBytes(nulls)...)
	for i := range e.defined {
		e.defined[i] ^= 1
	}
	return e.appendLevels(e.defined, 1)
}

// listLevels gives each element a level; a null or empty list takes one too.
func (e *encoder) listLevels(nulls []bool) {
	const isNull, isEmpty, isElement = 0, 1, 2
	e.repeats, e.defined = e.repeats[:0], e.defined[:0]
	value := 0
	for _, null := range nulls {
		level, elements := byte(isNull), 0
		if !null {
			level, elements = isEmpty, len(e.values.stored(value))/4
			value++
		}
		if elements > 0 {
			level = isElement
		}
		e.repeats, e.defined = append(e.repeats, 0), append(e.defined, level)
		for range elements - 1 {
			e.repeats, e.defined = append(e.repeats, 1), append(e.defined, isElement)
		}
	}
}

func (e *encoder) appendLevels(levels []byte, bitWidth int) (err error) {
	e.runs, err = (&rle.Encoding{BitWidth: bitWidth}).EncodeLevels(e.runs, levels)
	e.appendRuns()
	return err
}

func (e *encoder) appendRuns() {
	e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(e.runs))), e.runs...)
}

func (e *encoder) writePage(header *format.PageHeader) error {
	var packed []byte
	if e.chunk.dictionary {
		packed = e.compressor.compress(e.page, fastest)
	} else {
		packed = e.compressor.compressChoosing(e.page, e.columnBytes, e.choice)
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.page)), int32(len(packed))
	header.CRC = int32(crc32.ChecksumIEEE(packed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), header)
	e.chunk.data = append(e.chunk.data, append(head, packed...))
	e.chunk.size += int64(len(head) + len(packed))
	e.chunk.plainSize += int64(len(head) + len(e.page))
	return err
}
