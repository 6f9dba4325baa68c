//go:build interop

package places

import (
	"bytes"
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

var theHive = shared(func(ctx context.Context, dir string) (*peers.Hive, error) {
	return peers.StartHive(ctx, dir, disk(dir))
})

var hivePlace = newPlace("hive", 2, func(context.Context, string) (peers.Place, error) {
	server, err := theHive()
	if err != nil {
		return peers.Place{}, err
	}
	return server.Place(), nil
})

func (d *database) metastore() *hms.ThriftHiveMetastoreClient {
	socket, err := net.Dial("tcp", strings.TrimPrefix(d.site.Catalog, "thrift://"))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = socket.Close() })
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), nil)
	return hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol))
}

func (d *database) locks(c *hms.ThriftHiveMetastoreClient) []*hms.ShowLocksResponseElement {
	reply, err := c.ShowLocks(d.t.Context(), &hms.ShowLocksRequest{Dbname: &d.name})
	if !assert.NoError(d.t, err) {
		return nil
	}
	return reply.Locks
}

const alterCall = "alter_table_with_environment_context"

// relayed returns the database as seen through a relay, which holds each request
// while pick chooses what becomes of it: NoFault, Reset or DropReply.
func (d *database) relayed(pick func(call string) peers.Fault) *database {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = listener.Close() })
	var picking sync.Mutex
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, strings.TrimPrefix(d.site.Catalog, "thrift://"), func(call string) peers.Fault {
				picking.Lock()
				defer picking.Unlock()
				return pick(call)
			})
		}
	}()
	return d.through("thrift://"+listener.Addr().String(), nil)
}

func relay(client net.Conn, address string, pick func(call string) peers.Fault) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	// pass reads one message, and returns its name and bytes.
	pass := func(from io.Reader) (string, []byte, error) {
		var message bytes.Buffer
		ctx := context.Background()
		p := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportR(io.TeeReader(from, &message)), nil)
		name, _, _, err := p.ReadMessageBegin(ctx)
		if err == nil {
			err = p.Skip(ctx, thrift.STRUCT)
		}
		return name, message.Bytes(), err
	}
	for {
		call, request, err := pass(client)
		if err != nil {
			return
		}
		fault := pick(call)
		if fault == peers.Reset {
			return
		}
		_, _ = server.Write(request) // A failure shows in the reply.
		_, reply, err := pass(server)
		if err != nil || fault == peers.DropReply {
			return
		}
		_, _ = client.Write(reply) // A failure shows in the next request.
	}
}

func TestHiveLostReplies(t *testing.T) {
	t.Parallel()
	for name, locks := range map[string]string{"locks": "true", "no locks": "false"} {
		t.Run(name, func(t *testing.T) {
			direct := hivePlace.database(t)
			var armed atomic.Bool
			seen := map[string]int{}
			d := direct.relayed(func(call string) peers.Fault {
				if !armed.Load() {
					return peers.NoFault
				}
				assert.False(t, call == "lock" && locks == "false")
				switch seen[call]++; {
				case call == alterCall && seen[call]%5 == 0:
					return peers.Reset
				case call != "set_ugi" && seen[call]%3 == 1:
					return peers.DropReply
				}
				return peers.NoFault
			})
			d.sinter("CREATE TABLE $t (id bigint, part int, s text) TBLPROPERTIES ('engine.hive.lock-enabled' = '"+locks+"', "+patient+")", "ALTER TABLE $t SET TBLPROPERTIES ('a' = 'b')")
			armed.Store(true)
			d.race(3, 4)
			require.Empty(t, direct.locks(direct.metastore()))
			names, err := direct.metastore().GetAllTables(t.Context(), d.name)
			require.NoError(t, err)
			require.Equal(t, []string{"t"}, names)
		})
	}
}

// Spark commits while Sinter's request is on its way.
func TestHiveOvertaken(t *testing.T) {
	t.Parallel()
	direct := hivePlace.database(t)
	c := direct.metastore()
	var overtake atomic.Bool
	d := direct.relayed(func(call string) peers.Fault {
		if call == alterCall && overtake.Swap(false) {
			for _, l := range direct.locks(c) { // As if it had timed out.
				assert.NoError(t, c.Unlock(t.Context(), &hms.UnlockRequest{Lockid: l.Lockid}))
			}
			_, err := direct.judge.Query(t.Context(), direct.expand(insert(0, 1)))
			assert.NoError(t, err)
		}
		return peers.NoFault
	})
	d.sinter("CREATE TABLE $t (id bigint, part int, s text)")
	overtake.Store(true)
	d.refuses("INSERT INTO $t VALUES (1, 0, 'ours')", "may or may not .* lock")
	require.Equal(t, [][]string{{"0", "0", "row 0"}}, d.agree(1))

	d.sinter("ALTER TABLE $t SET TBLPROPERTIES ('engine.hive.lock-enabled' = 'false')", "INSERT INTO $t VALUES (1, 0, 'ours')")
	overtake.Store(true)
	d.sinter("INSERT INTO $t VALUES (2, 0, 'ours')")
	d.agree(4)
	overtake.Store(true)
	d.refuses("RENAME TABLE $t TO $db.moved", "changed meanwhile")
	d.agree(5)
}

func TestHiveEntryIsAsJavaWritesIt(t *testing.T) {
	t.Parallel()
	d := hivePlace.database(t)
	c := d.metastore()
	entry := func(name string) *hms.Table {
		table, err := c.GetTable(t.Context(), d.name, name)
		require.NoError(t, err)
		return table
	}
	d.spark("CREATE TABLE $t "+everyType+" PARTITIONED BY (day) TBLPROPERTIES ('gc.enabled' = 'true', 'old' = 'x')", "INSERT INTO $t (id) VALUES (1)")
	marked := entry("t")
	marked.Owner = "owner"
	marked.Parameters["steward"] = "kept"
	require.NoError(t, c.AlterTable(t.Context(), d.name, "t", marked))
	d.sinter("ALTER TABLE $t DROP COLUMN n", "ALTER TABLE $t ADD COLUMN added int COMMENT 'new'", "ALTER TABLE $t WRITE ORDERED BY id",
		"ALTER TABLE $t UNSET TBLPROPERTIES ('old')", "INSERT INTO $t (id) VALUES (2)")
	ours := entry("t")
	d.spark("ALTER TABLE $t SET TBLPROPERTIES ('a' = 'b')")
	theirs := entry("t")

	require.Equal(t, []string{"owner", "kept", ""}, []string{ours.Owner, ours.Parameters["steward"], ours.Parameters["old"]})
	require.Equal(t, theirs.Sd, ours.Sd)
	require.Equal(t, ours.Parameters["metadata_location"], theirs.Parameters["previous_metadata_location"])
	for _, key := range []string{"current-schema", "default-partition-spec", "default-sort-order", "current-snapshot-summary"} {
		require.JSONEq(t, theirs.Parameters[key], strings.Replace(ours.Parameters[key], `,"identifier-field-ids":[]`, "", 1), key)
		ours.Parameters[key] = theirs.Parameters[key]
	}
	for _, key := range []string{"a", "metadata_location", "previous_metadata_location"} {
		ours.Parameters[key] = theirs.Parameters[key]
	}
	require.Equal(t, theirs.Parameters, ours.Parameters)

	d.sinter("CREATE TABLE $db.new (id int) TBLPROPERTIES ('EXTERNAL' = 'false')")
	created := entry("new")
	require.Equal(t, []string{"EXTERNAL_TABLE", theirs.Sd.InputFormat, theirs.Sd.OutputFormat, theirs.Sd.SerdeInfo.SerializationLib},
		[]string{created.TableType, created.Sd.InputFormat, created.Sd.OutputFormat, created.Sd.SerdeInfo.SerializationLib})
}

func TestHiveNeverMovesOrDeletesFiles(t *testing.T) {
	t.Parallel()
	d := hivePlace.database(t)
	c := d.metastore()
	d.sinter("CREATE TABLE $t TBLPROPERTIES ('gc.enabled' = 'true') AS SELECT 1 AS id")
	file := strings.TrimPrefix(d.values("SELECT file_path FROM $t.files")[0], "file:")
	managed, err := c.GetTable(t.Context(), d.name, "t")
	require.NoError(t, err)
	managed.TableType = "MANAGED_TABLE"
	managed.Parameters["EXTERNAL"] = "FALSE"
	require.NoError(t, c.AlterTable(t.Context(), d.name, "t", managed))

	d.refuses("RENAME TABLE $t TO $db.moved", "would move it")
	d.sinter("DROP TABLE $t", "DROP DATABASE $db")
	require.FileExists(t, file)
}

func TestHiveDatabases(t *testing.T) {
	t.Parallel()
	d := hivePlace.database(t)
	d.sinter("ALTER DATABASE $db SET DBPROPERTIES ('k' = 'v')")
	d.refuses("ALTER DATABASE $db SET DBPROPERTIES ('comment' = 'words', 'k' = 'w')", "ignores a new location or comment")
	require.Contains(t, d.spark("DESCRIBE NAMESPACE EXTENDED $cat.$db").Column("info_value")[4], "(k,v)")

	dir := filepath.Join(d.site.Warehouse, "elsewhere")
	d.sinter("CREATE DATABASE $db_2 COMMENT 'words' LOCATION '"+dir+"'", "CREATE TABLE $db_2.t AS SELECT 1 AS id")
	require.Subset(t, d.spark("DESCRIBE NAMESPACE $cat.$db_2").Column("info_value"), []string{"words", "file:" + dir})
	require.DirExists(t, filepath.Join(dir, "t", "data"))
}

func TestHiveOtherFormats(t *testing.T) {
	t.Parallel()
	d := hivePlace.database(t)
	d.otherFormats(func(name, dir string) {
		table := hms.NewTable()
		table.DbName = d.name
		table.TableName = name
		table.TableType = "EXTERNAL_TABLE"
		table.Parameters = map[string]string{"EXTERNAL": "TRUE"}
		table.Sd = &hms.StorageDescriptor{Location: dir, Cols: []*hms.FieldSchema{{Name: "id", Type: "int"}}, SerdeInfo: &hms.SerDeInfo{}}
		require.NoError(t, d.metastore().CreateTable(t.Context(), table))
		d.spark("CREATE VIEW $cat.$db.v AS SELECT 1 AS id")
	})
}
