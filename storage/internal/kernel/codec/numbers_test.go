package codec

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"
)

func numbers(n int, value func(i int) uint64) (page []byte) {
	for i := range n {
		page = le.AppendUint64(page, value(i))
	}
	return page
}

// A frameCheck requires that a decoder gets the page back from the frame.
type frameCheck func(t *testing.T, frame, page []byte)

func requireHolds(t *testing.T, frame, page []byte) {
	t.Helper()
	got, err := Decompress(format.Zstd, new([]byte), frame, len(page))
	require.NoError(t, err)
	require.True(t, bytes.Equal(page, got))
}

func TestFramesOfAnyNumbersDecode(t *testing.T) { checkAnyNumbers(t, requireHolds) }

func checkAnyNumbers(t *testing.T, holds frameCheck) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		levels := make([]byte, []int{0, 7, 3000, maxBlockBytes + 5}[r.IntN(4)])
		for i, kinds := 0, 1+r.IntN(256); i < len(levels); i++ {
			levels[i] = byte(r.IntN(kinds))
		}
		base := r.Uint64()
		spread := uint64(1) << r.IntN(44)
		outliers := 1 << r.IntN(20)
		s := shape{low: 1 + r.IntN(maxLow), lag: []int{1, farLag}[r.IntN(2)]}
		values := numbers(s.lag+r.IntN(1<<r.IntN(17)), func(int) uint64 {
			if r.IntN(outliers) == 0 {
				return r.Uint64()
			}
			return base + r.Uint64N(spread)
		})
		holds(t, appendNumbers(nil, levels, values, s), append(levels, values...))
	}
}

func TestNumbersAreNoLargerThanByTheGeneralEncoder(t *testing.T) {
	const n = 20_000
	r := rand.New(rand.NewPCG(3, 4))
	c := New(format.Zstd, 1)
	for name, test := range map[string]struct {
		value func(i int) uint64
		most  float64
	}{
		"keys":       {func(int) uint64 { return r.Uint64N(200_000) }, 0.9},
		"prices":     {func(int) uint64 { return r.Uint64N(1e7) }, 0.9},
		"row ids":    {func(i int) uint64 { return 1e9 + uint64(i) }, 1.1},
		"timestamps": {func(i int) uint64 { return 1.7e15 + uint64(i)*1e6 + r.Uint64N(1e6) }, 1.03},
		"runs":       {func(i int) uint64 { return uint64(i / 50) }, 1},
		"cycles":     {func(i int) uint64 { return uint64(i%100) * 977 }, 1},
		"signed":     {func(int) uint64 { return r.Uint64N(2000) - 1000 }, 1},
		"random":     {func(int) uint64 { return r.Uint64() }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			page := append([]byte("levels"), numbers(n, test.value)...)
			general, err := c.Encode(nil, page)
			require.NoError(t, err)
			frame, err := EncodeNumbers(c, nil, page, n)
			require.NoError(t, err)
			requireHolds(t, frame, page)
			t.Log(len(frame), len(general))
			require.LessOrEqual(t, float64(len(frame)), test.most*float64(len(general)))
		})
	}
}
