package rest

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServersDeleteSettingsAreObeyed(t *testing.T) {
	settings := strs{"s3.delete-enabled": "false", "s3.delete.tags.expired": "yes"}
	for _, source := range []string{"defaults", "overrides", "table"} {
		t.Run(source, func(t *testing.T) {
			f := newFake(t)
			f.config["endpoints"] = []string{loadTable, dropTable, loadCredentials}
			keys := func(token string) strs {
				return strs{"s3.access-key-id": "id", "s3.secret-access-key": "secret", "s3.session-token": token}
			}
			config := merge(keys("old"), strs{"s3.endpoint": f.URL})
			if source == "table" {
				config = merge(config, settings)
			} else {
				f.config[source] = settings
			}
			f.on("GET /v1/namespaces/db/tables/t", func(*http.Request) (int, any) {
				reply := tableAt("s3://lake/t")
				reply["config"] = config
				return 200, reply
			})
			f.on("/v1/namespaces/db/tables/t/credentials", func(*http.Request) (int, any) {
				return 200, object{"storage-credentials": []object{{"prefix": "s3://lake/t", "config": keys("new")}}}
			})
			f.on("DELETE /v1/namespaces/db/tables/t", func(r *http.Request) (int, any) {
				assert.Equal(t, "false", r.URL.Query().Get("purgeRequested"))
				return 204, nil
			})
			var tagged atomic.Int64
			f.on("/lake/t/", func(r *http.Request) (int, any) {
				assert.True(t, r.URL.Query().Has("tagging"), "%s %s", r.Method, r.URL)
				if r.Header.Get("X-Amz-Security-Token") != "new" {
					return 400, "<Error><Code>ExpiredToken</Code></Error>"
				}
				if r.Method == http.MethodPut {
					body, _ := io.ReadAll(r.Body)
					assert.Contains(t, string(body), "<Key>expired</Key><Value>yes</Value>")
					tagged.Add(1)
				}
				return 200, "<Tagging><TagSet/></Tagging>"
			})

			c := f.open(nil)
			state, err := c.Load(t.Context(), dbT)
			require.NoError(t, err)
			// The first removal renews the credentials, and the settings must outlast that.
			for _, location := range []string{"s3://lake/t/data/1", "s3://lake/t/data/2"} {
				require.True(t, state.Files.KeepsDeleted(location))
				require.NoError(t, state.Files.Remove(t.Context(), location))
			}
			require.EqualValues(t, 2, tagged.Load())
			require.NoError(t, c.DropAt(t.Context(), state))
		})
	}
}
