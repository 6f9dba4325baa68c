package glue

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

var internalError = failure(500, "InternalServiceException", "")

func always(r reply) func(func() reply) reply { return func(func() reply) reply { return r } }

// lost lets a request take effect, and answers otherwise.
func lost(r reply) func(func() reply) reply {
	return func(serve func() reply) reply { serve(); return r }
}

func TestOutcomes(t *testing.T) {
	// A script has "ours" serve our update and "rival" commit another, before the reply.
	for name, c := range map[string]struct {
		script []string
		reply  *reply // nil is the server's own
		err    error
		marks  []string
	}{
		"lost race":              {[]string{"rival", "ours"}, nil, catalog.ErrStale, []string{"rival"}},
		"throttled":              {nil, new(failure(400, "ThrottlingException", "")), nil, []string{"ours"}},
		"never arrived":          {nil, &internalError, nil, []string{"ours"}},
		"landed":                 {[]string{"ours"}, &internalError, nil, []string{"ours"}},
		"landed, timed out":      {[]string{"ours"}, new(failure(400, timedOut, "")), nil, []string{"ours"}},
		"landed, reason lost":    {[]string{"ours"}, &reply{status: 400}, nil, []string{"ours"}},
		"repeated by a proxy":    {[]string{"ours", "rival", "ours"}, nil, nil, []string{"ours", "rival"}},
		"landed and built upon":  {[]string{"ours", "rival"}, &internalError, nil, []string{"ours", "rival"}},
		"failed, then overtaken": {[]string{"rival"}, &internalError, catalog.ErrStale, []string{"rival"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			ours := f.catalog(t, nil)
			rival := f.catalog(t, nil)
			create(t, ours, tableT)
			f.next("UpdateTable", func(serve func() reply) (out reply) {
				for _, step := range c.script {
					if step == "ours" {
						out = serve()
					} else {
						assert.NoError(t, mark(t, rival, "rival"))
					}
				}
				if c.reply != nil {
					return *c.reply
				}
				return out
			})
			require.ErrorIs(t, mark(t, ours, "ours"), c.err)
			require.Equal(t, c.marks, marks(t, f.catalog(t, nil), tableT))
		})
	}
}

// The first try lands only while the second is on its way, and has that refused.
func TestLateArrival(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	create(t, c, tableT)
	late := make(chan func() reply, 1)
	f.next("UpdateTable", func(serve func() reply) reply { late <- serve; return internalError })
	f.next("UpdateTable", func(serve func() reply) reply { (<-late)(); return serve() })
	require.NoError(t, mark(t, c, "ours"))
	require.Equal(t, []string{"ours"}, marks(t, f.catalog(t, nil), tableT))
}

func TestRefusalAfterDoubtIsUnknown(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	create(t, c, tableT)
	denied := always(failure(400, "AccessDeniedException", "no"))
	f.next("UpdateTable", denied)
	err := mark(t, c, "ours")
	require.True(t, catalog.IsRejected(err))
	require.ErrorContains(t, err, "allow glue:UpdateTable")

	f.next("UpdateTable", always(internalError))
	for range maxFollowUps {
		f.next("UpdateTable", denied)
	}
	require.ErrorIs(t, mark(t, c, "ours"), fault.ErrUnknownOutcome)
}

func TestLostRepliesToCreateAndDrop(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	f.next("CreateTable", lost(internalError))
	state := create(t, c, tableT)
	require.ErrorIs(t, c.Register(t.Context(), state), fault.ErrTableExists)
	f.next("DeleteTable", lost(internalError))
	require.NoError(t, c.Drop(t.Context(), tableT))

	f.next("CreateTable", always(internalError))
	state = create(t, c, tableT)
	require.NoError(t, mark(t, c, "newer"))
	require.ErrorIs(t, c.DropAt(t.Context(), state), catalog.ErrStale)
}

func TestUpdateKeepsTheRest(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, map[string]string{idKey: "123456789012"})
	base := create(t, c, tableT)
	entry := f.tables["t"]
	entry["Owner"] = "owner"
	entry["Description"] = "words"
	entry["Retention"] = 7.0
	entry["Parameters"].(object)["steward"] = "kept"
	descriptor := entry["StorageDescriptor"].(object)
	descriptor["InputFormat"] = "format"
	column := descriptor["Columns"].([]any)[0].(object)
	column["Name"] = "id"
	column["Comment"] = "the key"
	column["Parameters"].(object)["pii"] = "no"

	require.NoError(t, mark(t, c, "ours"))
	sent := f.lastUpdate
	require.Equal(t, []any{"1", "123456789012", true}, []any{sent.VersionID, sent.CatalogID, sent.SkipArchive})
	require.Subset(t, sent.TableInput, object{"Owner": "owner", "Description": "words", "Retention": 7.0})
	require.Subset(t, sent.TableInput["Parameters"], object{"steward": "kept", "previous_metadata_location": base.Location})
	column["Name"] = "Id"
	require.Equal(t, descriptor, sent.TableInput["StorageDescriptor"])

	require.NoError(t, mark(t, f.catalog(t, map[string]string{skipArchiveKey: "false"}), "more"))
	require.False(t, f.lastUpdate.SkipArchive)

	delete(f.tables["t"], "VersionId")
	require.ErrorContains(t, mark(t, c, "unsafe"), "no VersionId")
}

func TestRenameLosesNoCommit(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	rival := f.catalog(t, nil)
	create(t, c, tableT)
	moved := catalog.Name{Namespace: "db", Table: "moved"}
	move := [][2]catalog.Name{{tableT, moved}}
	f.next("CreateTable", func(serve func() reply) reply {
		assert.NoError(t, mark(t, rival, "early"))
		return serve()
	})
	require.ErrorIs(t, c.Rename(t.Context(), move), fault.ErrConflict)
	require.NotContains(t, f.tables, "moved")

	f.next("UpdateTable", lost(internalError))
	f.next("DeleteTable", func(serve func() reply) reply {
		assert.ErrorIs(t, mark(t, rival, "late"), fault.ErrNoTable)
		return serve()
	})
	require.NoError(t, c.Rename(t.Context(), move))
	require.Equal(t, []string{"early"}, marks(t, c, moved))
	require.NotContains(t, f.tables, "t")
}

func TestPagedLists(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	for _, name := range []string{"a", "d", "e"} {
		create(t, c, catalog.Name{Namespace: "db", Table: name})
	}
	f.tables["b"] = object{"Name": "b", "Parameters": object{"table_type": "iceberg-view", "metadata_location": "/view"}}
	f.tables["c"] = object{"Name": "c", "StorageDescriptor": object{"Location": "/c-__PLACEHOLDER__", "SerdeInfo": object{"Parameters": object{"path": "/delta"}}}}
	f.next("GetTables", always(reply{http.StatusOK, object{"TableList": "garbled"}}))
	names, err := c.Tables(t.Context(), "db")
	require.NoError(t, err)
	require.Equal(t, []string{"a", "d", "e"}, names)
	var dirs []string
	for other, err := range c.Others(t.Context(), tableT) {
		if err != nil {
			require.ErrorIs(t, err, catalog.ErrOtherFormat)
			dirs = append(dirs, other.Location)
		}
	}
	require.Equal(t, []string{"/delta"}, dirs)
	_, err = c.Load(t.Context(), catalog.Name{Namespace: "DB", Table: "a"})
	require.ErrorIs(t, err, fault.ErrNoNamespace)
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	closed := httptest.NewServer(nil)
	defer other.Close()
	closed.Close()
	for _, c := range []struct {
		key, value string
		reply      reply
		want       string
	}{
		{endpointKey, closed.URL, reply{}, "no answer .* check glue.endpoint"},
		{endpointKey, other.URL, reply{}, "404, is not Glue's.* check glue.endpoint"},
		{endpointKey, "http://me:hush@127.0.0.1:1", reply{}, "glue.endpoint must be a URL"},
		{skipArchiveKey, "maybe", reply{}, "glue.skip-archive is"},
		{idKey, "42", failure(400, "AccessDeniedException", "not for you"), `not for you.*glue:GetDatabases.*glue.id, "42"`},
		{idKey, "42", failure(400, "InvalidInputException", "bad hush shush"), `glue.id, "42"`},
		{idKey, "", failure(400, "InvalidSignatureException", "x-amz-security-token:shush"), "does not accept the credentials"},
	} {
		f := newFake(t)
		f.next("GetDatabases", always(c.reply))
		_, err := f.open(t, map[string]string{c.key: c.value})
		require.Error(t, err)
		require.Regexp(t, c.want, err.Error())
		require.NotContains(t, err.Error(), "hush")
	}
}

// Some writers, such as PyIceberg before 0.8, add nothing to the log of metadata files.
func TestCommitUnderOneThatIsNotLogged(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	create(t, c, tableT)
	f.next("UpdateTable", func(serve func() reply) reply {
		serve()
		parameters := f.tables["t"]["Parameters"].(object)
		ours := parameters["metadata_location"].(string)
		theirs := filepath.Join(filepath.Dir(ours), "00002-theirs.metadata.json")
		assert.NoError(t, os.Link(ours, theirs))
		parameters["metadata_location"] = theirs
		return internalError
	})
	require.ErrorIs(t, mark(t, c, "ours"), fault.ErrUnknownOutcome)
}

func TestDropAtLosesNoCommit(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	rival := f.catalog(t, nil)
	state := create(t, c, tableT)
	f.next("GetTable", func(serve func() reply) reply {
		defer func() { assert.NoError(t, mark(t, rival, "rival")) }()
		return serve()
	})
	require.ErrorIs(t, c.DropAt(t.Context(), state), catalog.ErrStale)
	require.Equal(t, []string{"rival"}, marks(t, c, tableT))

	state, err := c.Load(t.Context(), tableT)
	require.NoError(t, err)
	f.next("DeleteTable", always(failure(400, "AccessDeniedException", "no")))
	require.ErrorContains(t, c.DropAt(t.Context(), state), "allow glue:DeleteTable")
	require.Equal(t, []string{"rival"}, marks(t, c, tableT))

	f.next("UpdateTable", lost(internalError))
	require.NoError(t, c.DropAt(t.Context(), state))
	require.Empty(t, f.tables)
}

func TestDropAtThatCannotBeUndoneNamesTheLastVersion(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	state := create(t, c, tableT)
	denied := always(failure(400, "AccessDeniedException", "no"))
	f.next("DeleteTable", func(serve func() reply) reply {
		f.next("UpdateTable", denied)
		return denied(serve)
	})
	require.ErrorContains(t, c.DropAt(t.Context(), state), "register_table with "+state.Location)

	delete(f.tables, "t")
	require.NoError(t, c.Register(t.Context(), state))
	require.NoError(t, mark(t, c, "back"))
}

func TestFailedDropAtLeavesANamesakeAlone(t *testing.T) {
	f := newFake(t)
	c := f.catalog(t, nil)
	rival := f.catalog(t, nil)
	state := create(t, c, tableT)
	namesake := create(t, c, catalog.Name{Namespace: "db", Table: "other"})
	namesake.Name = tableT
	f.next("DeleteTable", func(serve func() reply) reply {
		serve()
		assert.NoError(t, rival.Register(t.Context(), namesake))
		return internalError
	})
	require.ErrorIs(t, c.DropAt(t.Context(), state), fault.ErrUnknownOutcome)
	now, err := c.Load(t.Context(), tableT)
	require.NoError(t, err)
	require.Equal(t, namesake.Location, now.Location)
}
