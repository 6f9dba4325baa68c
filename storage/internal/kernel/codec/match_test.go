package codec

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

// patchwork returns literals and copies, whose lengths and distances vary from page to page.
func patchwork(r *rand.Rand) []byte {
	size := 1 + r.IntN(1<<(4+r.IntN(16)))
	kinds := 1 + r.IntN(256)
	literal := 1 + r.IntN(18)
	match := 1 + r.IntN(18)
	far := 1 + r.IntN(20)
	page := []byte{0}
	for len(page) < size {
		for range r.IntN(1 << r.IntN(literal)) {
			page = append(page, byte(r.IntN(kinds)))
		}
		offset := 1 + r.IntN(min(len(page), 1<<far))
		for range 4 + r.IntN(1<<r.IntN(match)) {
			page = append(page, page[len(page)-offset])
		}
	}
	return page[:size]
}

func TestFramesOfAnyPageDecode(t *testing.T) { checkAnyPages(t, requireHolds) }

func checkAnyPages(t *testing.T, holds frameCheck) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		page := patchwork(r)
		holds(t, appendMatched(nil, page), page)
	}
}

func TestFramesAtTheLimitsDecode(t *testing.T) { checkLimits(t, requireHolds) }

// checkLimits tries the ends of the ranges: the most sequences, the longest match and the furthest.
func checkLimits(t *testing.T, holds frameCheck) {
	r := rand.New(rand.NewPCG(7, 8))
	far := numbers(maxFrameBytes/8, func(int) uint64 { return 0 })
	copy(far, numbers(100, func(int) uint64 { return r.Uint64() }))
	copy(far[len(far)-800:], far)
	holds(t, appendMatched(nil, far), far)

	const n = maxBlockBytes/minMatch - 1
	f := startFrame(nil, 4+4*n)
	f.sequences.reset()
	f.sequences.add(4, 4+3, 1)
	for range n - 1 {
		f.sequences.add(0, 4+3, 1)
	}
	page := []byte(strings.Repeat("rows", 1+n))
	f.matchedBlock(page, page[:4])
	holds(t, f.finish(), page)
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(strings.Repeat("final deposits sleep, and final requests wake. ", 9)), 3)
	f.Fuzz(func(t *testing.T, page []byte, low int) {
		page = append(page, "8 bytes."...)
		requireHolds(t, appendMatched(nil, page), page)
		for _, lag := range []int{1, min(farLag, len(page)/8)} {
			requireHolds(t, appendNumbers(nil, page[:len(page)%8], page[len(page)%8:], shape{1 + int(uint(low)%maxLow), lag}), page)
		}
	})
}

func TestPagesAreAsSmallAsByTheLibrary(t *testing.T) {
	library, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true))
	require.NoError(t, err)
	r := rand.New(rand.NewPCG(9, 10))
	words := strings.Fields("quick final regular ironic pending bold deposits packages accounts requests sleep wake above the")
	word := func() string { return words[r.IntN(len(words))] }
	for name, value := range map[string]func(i int) string{
		"text":  func(int) string { return fmt.Sprintln(word(), word(), word(), word()) },
		"hex":   func(int) string { return fmt.Sprintf("%08x-%016x", r.Uint32(), r.Uint64()) },
		"json":  func(i int) string { return fmt.Sprintf(`{"id":%d,"user":%d,"event":%q}`, i, r.IntN(5000), word()) },
		"names": func(i int) string { return fmt.Sprintf("Customer#%09d", i) },
	} {
		var page []byte
		for i := range 20_000 {
			v := value(i)
			page = append(le.AppendUint32(page, uint32(len(v))), v...)
		}
		frame := appendMatched(nil, page)
		requireHolds(t, frame, page)
		require.Less(t, float64(len(frame)), 1.04*float64(len(library.EncodeAll(page, nil))), name)
	}
}

// A frame's window is its size, and libzstd refuses a block larger than the window.
func TestLiteralsNeverMakeABlockLarger(t *testing.T) {
	const headers = 9 + 3 // of the frame and of the block
	r := rand.New(rand.NewPCG(11, 12))
	for range 5000 {
		page := make([]byte, 250+r.IntN(250))
		kinds := 64 + r.IntN(192)
		for i := range page {
			page[i] = byte(r.IntN(kinds))
		}
		require.LessOrEqual(t, len(appendMatched(nil, page))-headers, len(page))
	}
}
