package rest

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableReplyDecodesAsTheLibraryDoes(t *testing.T) {
	for _, whole := range []string{
		` {"config": {"metadata": "{}"}, "meta\u0064ata" : {"a": ["}\"\\", {"metadata": {}}]} , "metadata-location": "/m"}`,
		`{"metadata":{},"metadata-location":"/m"}`,
		`{"metadata-location": "/m", "metadata": null}`,
		`[{"metadata": {}}]`,
	} {
		// An answer may be cut off anywhere.
		for size := range len(whole) + 1 {
			data := []byte(whole[:size])
			var want, got tableReply
			if json.Unmarshal(data, &want) != nil {
				require.Error(t, got.decode(data), "%s", data)
				continue
			}
			require.NoError(t, got.decode(data))
			require.Equal(t, want, got)
		}
	}
}
