//go:build interop

package codec

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// libzstdDecoder answers each frame on its input, which follows its own size and its
// page's, with the page. It decodes in one call, as Arrow's Parquet reader does, and as
// a stream, as Java's does. libzstd checks the window and block sizes differently in each.
const libzstdDecoder = `
import struct, sys
import pyarrow as pa

while header := sys.stdin.buffer.read(8):
    frame_size, page_size = struct.unpack("<II", header)
    frame = sys.stdin.buffer.read(frame_size)
    page = pa.Codec("zstd").decompress(frame, page_size, asbytes=True)
    stream = pa.CompressedInputStream(pa.BufferReader(frame), "zstd")
    first = stream.read(1)  # With room for the whole page, libzstd would decode in one call.
    assert first + stream.read() == page, "the stream differs"
    sys.stdout.buffer.write(page)
    sys.stdout.buffer.flush()
`

// startLibzstd returns a check by the libzstd that is built into pyarrow.
func startLibzstd(t *testing.T) frameCheck {
	python, err := peers.Tool("venv/bin/python")
	require.NoError(t, err)
	cmd := exec.Command(python, "-c", libzstdDecoder)
	cmd.Stderr = os.Stderr
	frames, err := cmd.StdinPipe()
	require.NoError(t, err)
	pages, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, frames.Close())
		require.NoError(t, cmd.Wait())
	})

	return func(t *testing.T, frame, page []byte) {
		t.Helper()
		request := le.AppendUint32(nil, uint32(len(frame)))
		request = le.AppendUint32(request, uint32(len(page)))
		_, err := frames.Write(append(request, frame...))
		require.NoError(t, err)
		got := make([]byte, len(page))
		_, err = io.ReadFull(pages, got)
		require.NoError(t, err, "libzstd refused the frame of a page of %d bytes", len(page))
		require.True(t, bytes.Equal(page, got), "libzstd decoded a page of %d bytes to other bytes", len(page))
	}
}

// Most other engines decode with libzstd, which is stricter than the decoder that Sinter reads with.
func TestLibzstdDecodesOurFrames(t *testing.T) {
	holds := startLibzstd(t)
	checkAnyPages(t, holds)
	checkAnyNumbers(t, holds)
	checkLimits(t, holds)
	checkBarelyCompressible(t, holds)
	checkEncoders(t, holds)
}

// checkBarelyCompressible tries small pages whose only block could outgrow the window.
func checkBarelyCompressible(t *testing.T, holds frameCheck) {
	r := rand.New(rand.NewPCG(13, 14))
	for range 2000 {
		page := make([]byte, 250+r.IntN(2000))
		kinds := 64 + r.IntN(192)
		for i := range page {
			page[i] = byte(r.IntN(kinds))
		}
		copy(page[len(page)-r.IntN(80):], page)
		holds(t, appendMatched(nil, page), page)
	}
}

// checkEncoders goes through the functions that the page writer calls, which choose an encoder.
func checkEncoders(t *testing.T, holds frameCheck) {
	r := rand.New(rand.NewPCG(15, 16))
	for range 100 {
		c := New(format.Zstd, []int{1, 3, 9}[r.IntN(3)])
		page := patchwork(r)
		frame, err := c.Encode(nil, page)
		require.NoError(t, err)
		holds(t, frame, page)

		n := 1 + r.IntN(30_000)
		spread := uint64(1) << r.IntN(40)
		page = append([]byte("levels"), numbers(n, func(i int) uint64 { return uint64(i) + r.Uint64N(spread) })...)
		frame, err = EncodeNumbers(c, nil, page, n)
		require.NoError(t, err)
		holds(t, frame, page)
	}
}
