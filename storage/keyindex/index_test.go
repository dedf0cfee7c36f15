package keyindex

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
)

// model is the owner of an index: files of keys, some of whose rows are gone.
type model struct {
	files [][]Key
	gone  [][]bool
	live  map[Key]int
}

func (m *model) Live(p Place) bool   { return !m.gone[p.File][p.Row] }
func (m *model) HasFile(uint32) bool { return true }

func (m *model) add(t testing.TB, x *Index, keys []Key) {
	m.files, m.gone = append(m.files, keys), append(m.gone, make([]bool, len(keys)))
	for _, key := range keys {
		m.live[key]++
	}
	require.NoError(t, x.Add(keys, Place{File: uint32(len(m.files) - 1)}))
}

func (m *model) remove(t *testing.T, x *Index, keys []Key) {
	want := map[Key]int{}
	for _, key := range keys {
		if m.live[key] > 0 {
			m.live[key]--
			want[key]++
		}
	}
	places, err := x.Find(keys)
	require.NoError(t, err)
	got := map[Key]int{}
	for _, p := range places {
		require.True(t, m.Live(p))
		m.gone[p.File][p.Row] = true
		got[m.files[p.File][p.Row]]++
	}
	require.Equal(t, want, got)
}

func hashed(n uint64) Key {
	hash := xxh3.Hash128Seed(nil, n)
	return Key{hash.Hi, hash.Lo}
}

func TestFindsWhatAMultisetFinds(t *testing.T) {
	for name, key := range map[string]func(uint64) Key{
		"dense":      func(n uint64) Key { return Key{Low: n} },
		"wrapping":   func(n uint64) Key { return Key{Low: math.MaxUint64 - 20_000 + n} },
		"sparse":     func(n uint64) Key { return Key{Low: n * 7} },
		"composite":  func(n uint64) Key { return Key{n / 300, n % 300} },
		"hashed":     hashed,
		"duplicates": func(n uint64) Key { return hashed(n % 5) },
	} {
		t.Run(name, func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
			m := &model{live: map[Key]int{}}
			x := New(dir, m)
			draw := func() []Key {
				keys := make([]Key, 1+random.IntN(1<<random.IntN(16)))
				start, scattered := random.Uint64N(50_000), random.IntN(2) == 0
				for i := range keys {
					if keys[i] = key(start + uint64(i)); scattered {
						keys[i] = key(random.Uint64N(50_000))
					}
				}
				return keys
			}
			for step := range 60 {
				m.add(t, x, draw())
				m.remove(t, x, draw())
				if step%20 == 19 {
					require.NoError(t, x.Save("stamp", nil))
					var err error
					x, _, err = Restore(dir, "stamp", m)
					require.NoError(t, err)
				}
			}
		})
	}
}

func filled(t testing.TB, dir string, count int, key func(uint64) Key) (*Index, *model) {
	m := &model{files: make([][]Key, 1), gone: [][]bool{make([]bool, count)}}
	for n := range count {
		m.files[0] = append(m.files[0], key(uint64(n)))
	}
	x := New(dir, m)
	require.NoError(t, x.Add(m.files[0], Place{}))
	return x, m
}

func TestMemoryIsBounded(t *testing.T) {
	x, _ := filled(t, t.TempDir(), 1_000_000, func(n uint64) Key { return Key{Low: n} })
	require.Less(t, x.Memory(), 100)

	x, m := filled(t, t.TempDir(), 600_000, hashed)
	places, err := x.Find(m.files[0][:10])
	require.NoError(t, err)
	require.Len(t, places, 10)
	require.Less(t, x.Memory(), 200_000)
}

func TestFindAllocatesPerCallNotPerKey(t *testing.T) {
	x, m := filled(t, t.TempDir(), 100_000, hashed)
	require.Less(t, testing.AllocsPerRun(3, func() { _, _ = x.Find(m.files[0][:50_000]) }), 100.0)
}

func TestDamageIsNoticed(t *testing.T) {
	dir := t.TempDir()
	x, m := filled(t, dir, 1000, hashed)
	require.NoError(t, x.Save("stamp", nil))
	require.NoError(t, os.WriteFile(filepath.Join(dir, x.runs[0].File), make([]byte, 1000*entrySize), 0o600))
	x, _, err := Restore(dir, "stamp", m)
	require.NoError(t, err)
	_, err = x.Find(m.files[0])
	require.ErrorContains(t, err, "damaged")
}

func TestOnlyTheSameRowsRestore(t *testing.T) {
	dir := t.TempDir()
	x, m := filled(t, dir, 1000, hashed)
	require.NoError(t, x.Save("before", nil))
	x, _, err := Restore(dir, "after", m)
	require.NoError(t, err)
	require.Nil(t, x)
	require.NoDirExists(t, dir)
}

func BenchmarkHashedKeys(b *testing.B) {
	for b.Loop() {
		x, m := filled(b, b.TempDir(), 5_000_000, hashed)
		places, err := x.Find(m.files[0][:1_000_000])
		require.NoError(b, err)
		require.Len(b, places, 1_000_000)
	}
}
