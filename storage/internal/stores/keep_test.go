package stores

import (
	"encoding/xml"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// A taggedBucket plays the requests that tag and delete objects in the bucket "b".
type taggedBucket struct {
	t *testing.T
	// tags has an entry for each object that there ever was, so that those of a deleted one can be checked.
	tags    map[string]map[string]string
	deleted []string
}

func newTaggedBucket(t *testing.T) *taggedBucket {
	tags := map[string]map[string]string{}
	for _, key := range []string{"one", "two", "three", "locked"} {
		tags[key] = map[string]string{"owner": "etl"}
	}
	return &taggedBucket{t: t, tags: tags}
}

func (b *taggedBucket) serve(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Keys []string                      `xml:"Object>Key"`
		Tags []struct{ Key, Value string } `xml:"TagSet>Tag"`
	}
	if r.ContentLength > 0 {
		assert.NotEmpty(b.t, r.Header.Get("Content-Md5"))
		assert.NoError(b.t, xml.NewDecoder(r.Body).Decode(&body))
	}
	key := strings.TrimPrefix(r.URL.Path, "/b/")
	switch {
	case r.Method == http.MethodDelete:
		b.deleted = append(b.deleted, key)
	case r.Method == http.MethodPost:
		b.deleted = append(b.deleted, body.Keys...)
		fmt.Fprintf(w, "<DeleteResult><Deleted><Key>%s</Key></Deleted></DeleteResult>", strings.Join(body.Keys, "</Key></Deleted><Deleted><Key>"))
	case b.tags[key] == nil:
		refuse(w, http.StatusNotFound, "NoSuchKey", "")
	case key == "locked":
		refuse(w, http.StatusForbidden, "AccessDenied", "")
	case r.Method == http.MethodGet:
		fmt.Fprint(w, "<Tagging><TagSet>")
		for name, value := range b.tags[key] {
			fmt.Fprintf(w, "<Tag><Key>%s</Key><Value>%s</Value></Tag>", name, value)
		}
		fmt.Fprint(w, "</TagSet></Tagging>")
	default:
		clear(b.tags[key])
		for _, tag := range body.Tags {
			b.tags[key][tag.Key] = tag.Value
		}
	}
}

func TestDeleteSettingsAreObeyed(t *testing.T) {
	type strs = map[string]string
	plain := strs{"owner": "etl"}
	tagged := strs{"owner": "etl", "state": "deleted"}
	for name, c := range map[string]struct {
		user, catalog, tags strs
		kept                bool
	}{
		"default":        {tags: plain},
		"disabled":       {user: strs{"s3.delete-enabled": "false"}, tags: plain, kept: true},
		"tags":           {user: strs{"s3.delete.tags.state": "deleted"}, tags: tagged},
		"both":           {user: strs{"s3.delete-enabled": "false", "s3.delete.tags.state": "deleted"}, tags: tagged, kept: true},
		"catalog's":      {catalog: strs{"s3.delete-enabled": "False", "s3.delete.tags.state": "deleted"}, tags: tagged, kept: true},
		"user's is kept": {user: strs{"s3.delete-enabled": "false"}, catalog: strs{"s3.delete.tags.state": "deleted"}, tags: tagged, kept: true},
		"tags are merged": {
			user:    strs{"s3.delete.tags.state": "deleted", "s3.delete.tags.owner": "me"},
			catalog: strs{"s3.delete.tags.owner": "nobody"},
			tags:    strs{"owner": "nobody", "state": "deleted"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			bucket := newTaggedBucket(t)
			// Wrappers such as Staging must give the same answers.
			files := fileio.NewStaging(fake(t, c.user, bucket.serve).With([]Grant{{Properties: c.catalog}}, nil))
			require.Equal(t, c.kept, files.KeepsDeleted("s3a://b/one"))
			require.False(t, files.KeepsDeleted(t.TempDir()))

			require.NoError(t, files.Remove(t.Context(), "s3://b/one"))
			require.Empty(t, files.RemoveMany(t.Context(), []string{"s3://b/two", "s3://b/three", "s3://b/gone"}, 0, func() {}))
			for _, key := range []string{"one", "two", "three"} {
				require.Equal(t, c.tags, bucket.tags[key], key)
			}
			if c.kept {
				require.Empty(t, bucket.deleted)
			} else {
				require.ElementsMatch(t, []string{"one", "two", "three", "gone"}, bucket.deleted)
			}
		})
	}
}

func TestDeleteSettingsOfAPrefix(t *testing.T) {
	bucket := newTaggedBucket(t)
	grant := Grant{Prefix: "s3://b/t", Properties: map[string]string{"s3.delete-enabled": "false"}}
	files := fake(t, nil, bucket.serve).With([]Grant{grant}, nil)
	require.True(t, files.KeepsDeleted("s3://b/two"))
	require.False(t, files.KeepsDeleted("s3://b/one"))
	require.Empty(t, files.RemoveMany(t.Context(), []string{"s3://b/one", "s3://b/two"}, 0, func() {}))
	require.Equal(t, []string{"one"}, bucket.deleted)
}

func TestTagsThatAreRefused(t *testing.T) {
	bucket := newTaggedBucket(t)
	properties := map[string]string{"s3.delete.tags.state": "deleted", "s3.delete-enabled": "false"}
	err := fake(t, properties, bucket.serve).Remove(t.Context(), "s3://b/locked")
	require.ErrorIs(t, err, fs.ErrPermission)
	require.ErrorContains(t, err, "s3:PutObjectTagging")
	require.Empty(t, bucket.deleted)

	// Where deletes are enabled, Java deletes an object that it could not tag.
	properties["s3.delete-enabled"] = "true"
	require.NoError(t, fake(t, properties, bucket.serve).Remove(t.Context(), "s3://b/locked"))
	require.Equal(t, []string{"locked"}, bucket.deleted)
}
