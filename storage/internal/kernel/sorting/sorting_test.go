package sorting

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// keyMakers give the keys of one term, in shapes that take different shortcuts.
var keyMakers = map[string]func(*rand.Rand) []byte{
	"constant": func(*rand.Rand) []byte { return []byte{notNull, 1} },
	"dense":    func(r *rand.Rand) []byte { return appendInt([]byte{notNull}, r.Int64N(900)) },
	"signed":   func(r *rand.Rand) []byte { return appendInt([]byte{notNull}, r.Int64N(900)-450) },
	"skewed":   func(r *rand.Rand) []byte { return appendInt([]byte{notNull}, int64(r.Uint64())>>r.IntN(64)) },
	"nulls": func(r *rand.Rand) []byte {
		return [][]byte{{nullFirst}, {nullLast}, {notNull, byte(r.IntN(99))}}[r.IntN(3)]
	},
	"text":      func(r *rand.Rand) []byte { return textKey(r, 0) },
	"prefixed":  func(r *rand.Rand) []byte { return textKey(r, 40) },
	"very long": func(r *rand.Rand) []byte { return textKey(r, 600) },
}

func textKey(r *rand.Rand, prefix int) []byte {
	text := bytes.Repeat([]byte{'p'}, prefix)
	for range r.IntN(20) {
		text = append(text, "\x00a\xff"[r.IntN(3)])
	}
	return appendBytes([]byte{notNull}, text)
}

func TestRadixAgreesWithComparing(t *testing.T) {
	var sorter radix
	for name, makeKey := range keyMakers {
		for _, rows := range []int{1, 13, 256, 5000} {
			r := rand.New(rand.NewPCG(1, uint64(rows)))
			var (
				k         keys
				want, got [][]byte
			)
			for _, origin := range r.Perm(rows) {
				key := appendTrailer(makeKey(r), uint64(origin)<<27, r.Uint32())
				k.data = append(k.data, key...)
				want = append(want, key)
				k.end()
			}
			k = unpackKeys(k.pack(nil))
			for _, ref := range sorter.sort(&k) {
				got = append(got, k.at(ref.Row))
			}
			slices.SortFunc(want, bytes.Compare)
			require.True(t, slices.EqualFunc(want, got, bytes.Equal), "%d rows of %s", rows, name)
		}
	}
}

func TestAxisAgreesWithBinarySearch(t *testing.T) {
	for name, makeKey := range keyMakers {
		for _, size := range []int{0, 1, 3, 500} {
			r := rand.New(rand.NewPCG(2, uint64(size)))
			var sample [][]byte
			for range size {
				sample = append(sample, makeKey(r))
			}
			a := newAxis(sample)
			for range 1000 {
				sample = append(sample, makeKey(r))
			}
			for _, key := range sample {
				want, wantFound := slices.BinarySearchFunc(a.keys, key, bytes.Compare)
				got, found := a.search(key)
				require.True(t, want == got && wantFound == found, "%x among %d of %s", key, size, name)
			}
		}
	}
}

func TestSpreadInterleaves(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for point := []uint16{0xbeef}; len(point) <= 8; point = append(point, uint16(r.Uint32())) {
		require.Equal(t, interleave([]byte{9}, point), newSpread(len(point)).interleave([]byte{9}, point))
	}
}
