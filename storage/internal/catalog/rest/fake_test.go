package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores"
)

type (
	object  = map[string]any
	strs    = map[string]string
	handler = func(r *http.Request) (status int, body any)
)

var dbT = catalog.Name{Namespace: "db", Table: "t"}

// A fake is a server that has only the routes which a test gives it.
type fake struct {
	*httptest.Server
	mux    *http.ServeMux
	t      *testing.T
	config object
}

func newFake(t *testing.T) *fake {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f := &fake{mux: http.NewServeMux(), t: t, config: object{}}
	f.Server = httptest.NewServer(f.mux)
	t.Cleanup(f.Close)
	f.on("/v1/config", func(*http.Request) (int, any) { return 200, f.config })
	return f
}

// on answers with a body's JSON, or with a string as it is.
func (f *fake) on(pattern string, h handler) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body := h(r)
		w.Header().Set("Content-Type", "application/json")
		if reply, ok := body.(object); ok && reply["metadata-location"] != nil {
			etag := fmt.Sprint(reply["metadata-location"])
			w.Header().Set("ETag", etag)
			if r.Header.Get("If-None-Match") == etag {
				w.WriteHeader(http.StatusNotModified)
				return
			}
		}
		w.WriteHeader(status)
		if text, ok := body.(string); ok {
			fmt.Fprint(w, text)
		} else if body != nil {
			_ = json.NewEncoder(w).Encode(body) // The client may have gone.
		}
	})
}

func (f *fake) tryOpen(properties strs) (catalog.Catalog, error) {
	p := props.New(properties)
	s, err := stores.New(p)
	require.NoError(f.t, err)
	c, err := Open(f.t.Context(), f.URL, "", "lake", p, s)
	if err == nil {
		f.t.Cleanup(func() { require.NoError(f.t, c.Close()) })
		unused, _ := p.Unused()
		require.Empty(f.t, unused)
	}
	return c, err
}

func (f *fake) open(properties strs) catalog.Catalog {
	c, err := f.tryOpen(properties)
	require.NoError(f.t, err)
	return c
}

func refusal(status int, exception, message string) (int, any) {
	return status, object{"error": object{"code": status, "type": exception, "message": message}}
}

// tableAt is the answer for an empty table at a location.
func tableAt(location string) object {
	return object{"metadata-location": location + "/metadata/00000-a.metadata.json", "metadata": json.RawMessage(`{
		"format-version": 2, "table-uuid": "0b0e9c5c-53a4-4c43-8d5e-0d6d1f3f6a11", "location": "` + location + `",
		"last-sequence-number": 0, "last-updated-ms": 1, "last-column-id": 1, "current-schema-id": 0,
		"schemas": [{"type": "struct", "schema-id": 0, "fields": [{"id": 1, "name": "id", "required": false, "type": "int"}]}],
		"default-spec-id": 0, "partition-specs": [{"spec-id": 0, "fields": []}], "last-partition-id": 999,
		"default-sort-order-id": 0, "sort-orders": [{"order-id": 0, "fields": []}]}`)}
}

func tableList(names ...string) object {
	var ids []ident
	for _, name := range names {
		ids = append(ids, ident{namespace{"db"}, name})
	}
	return object{"identifiers": ids}
}
