package metafile

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMetadataBeginsWithWhoseItIs(t *testing.T) {
	p, err := split(`{"snapshots":[{"snapshot-id":1,"timestamp-ms":2,"x":0.0}],"a\"b":null,"location":"/t","table-uuid":"u","format-version":2}`)
	require.NoError(t, err)
	const want = `{"format-version":2,"table-uuid":"u","location":"/t","a\"b":null,"snapshots":[{"snapshot-id":1,"timestamp-ms":2,"x":0.0}]}`
	require.Equal(t, []byte(want), p.encode())
}

func TestOnlyTheSameItemIsPreserved(t *testing.T) {
	const (
		tricky = `{ "blob": {"snapshot-id": "1", "note": "\\\"]},\\"},
			"snapshot-id" : 9007199254740993, "x": 0.0 }`
		escaped = `{"snapshot-id": -1, "statistics-path": "a\/b", "old": 1}`
	)
	old := object{
		"schemas":              []byte(`null`),
		"partition-statistics": []byte(`[ {"snapshot-id": 9007199254740992, "gone": true}, ` + tricky + ` ]`),
		"statistics":           []byte(`[` + escaped + `]`),
	}
	next := object{
		"schemas":              []byte(`[]`),
		"partition-statistics": []byte(`[{"snapshot-id":9007199254740993},{"snapshot-id":1}]`),
		"statistics":           []byte(`[{"snapshot-id":-1,"statistics-path":"a/b"},{"snapshot-id":-1,"statistics-path":"c"}]`),
	}
	preserve(old, next)
	require.Equal(t, object{
		"schemas":              []byte(`[]`),
		"partition-statistics": []byte(`[` + tricky + `,{"snapshot-id":1}]`),
		"statistics":           []byte(`[` + escaped + `,{"snapshot-id":-1,"statistics-path":"c"}]`),
	}, next)
}
