package variant_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	other "github.com/parquet-go/parquet-go/variant"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
)

func TestAnotherLibraryReadsWhatIsEncoded(t *testing.T) {
	// These need wider counts, numbers of names and offsets than a byte.
	large := map[string]any{}
	for i := range 300 {
		large[fmt.Sprint("field", i)] = strings.Repeat("x", i)
	}
	for _, tree := range []any{
		nil, true, false, int64(-128), int64(128), int64(1 << 31), 0.5, "", strings.Repeat("x", 63), strings.Repeat("x", 64),
		[]any{}, map[string]any{}, slices.Repeat([]any{"text", nil}, 130), map[string]any{"b": []any{large}, "": nil},
	} {
		encoded, err := variant.Encode(tree)
		require.NoError(t, err)
		require.NoError(t, encoded.Check())
		keys, err := other.DecodeMetadata(encoded.Metadata)
		require.NoError(t, err)
		read, err := other.Decode(keys, encoded.Data)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(tree), fmt.Sprint(read.GoValue()))

		decoded, err := encoded.Decode()
		require.NoError(t, err)
		again, err := variant.Encode(decoded)
		require.NoError(t, err)
		require.Equal(t, encoded, again)
	}
}

func TestAValueThatIsCutShortIsDamaged(t *testing.T) {
	v, err := variant.Encode(map[string]any{"a": []any{int64(300), strings.Repeat("x", 70)}, "b": "text"})
	require.NoError(t, err)
	for n := range v.Data {
		require.ErrorIs(t, variant.Value{Metadata: v.Metadata, Data: v.Data[:n]}.Check(), fault.ErrDamaged)
	}
	for n := range v.Metadata {
		require.ErrorIs(t, variant.Value{Metadata: v.Metadata[:n], Data: v.Data}.Check(), fault.ErrDamaged)
	}
}
