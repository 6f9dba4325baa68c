package codec

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
)

func TestLZ4InEveryFraming(t *testing.T) {
	page := bytes.Repeat([]byte("a page of text, "), 60)
	block := func(b []byte) []byte {
		out, err := New(format.Lz4Raw, 0).Encode(nil, b)
		require.NoError(t, err)
		return out
	}
	length := func(b []byte) []byte { return binary.BigEndian.AppendUint32(nil, uint32(len(b))) }
	sized := func(b []byte) []byte { return append(length(block(b)), block(b)...) }

	var frame bytes.Buffer
	w := lz4.NewWriter(&frame)
	_, err := w.Write(page)
	require.NoError(t, err)
	require.NoError(t, w.Close())

	head, tail := page[:500], page[500:]
	for name, stored := range map[string][]byte{
		"Hadoop":               slices.Concat(length(page), sized(page)),
		"Hadoop, two sections": slices.Concat(length(head), sized(head), length(tail), sized(tail)),
		"Hadoop, two blocks":   slices.Concat(length(page), sized(head), sized(tail)),
		"bare block":           block(page),
		"frame":                frame.Bytes(),
	} {
		var buf []byte
		got, err := Decompress(format.Lz4, &buf, stored, len(page))
		require.NoError(t, err, name)
		require.Equal(t, page, got, name)

		_, err = Decompress(format.Lz4, &buf, stored[:len(stored)/2], len(page))
		require.ErrorIs(t, err, fault.ErrDamaged, name)
	}
}
