package metastore

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
)

// A fake is a metastore with one database, db, that ignores the condition of an
// alteration as old versions do. It serves one call at a time.
type fake struct {
	hms.ThriftHiveMetastore
	mu      sync.Mutex
	tables  map[string]*hms.Table
	locks   []int64 // the first is held
	lastID  int64
	beats   int
	fetches int
	agents  map[int64]string
	// altered, if not nil, runs after a change to a table and gives its error.
	altered func() error
	refusal error // of every alteration
	// holdBack cuts off the next request for a lock, which is then late until another comes.
	holdBack bool
	late     *hms.LockRequest
}

func (f *fake) SetUgi(context.Context, string, []string) ([]string, error) { return []string{}, nil }
func (f *fake) GetAllDatabases(context.Context) ([]string, error)          { return []string{"db"}, nil }

func (f *fake) GetDatabase(context.Context, string) (*hms.Database, error) {
	return &hms.Database{Name: "db"}, nil
}

func (f *fake) GetAllTables(context.Context, string) ([]string, error) {
	return slices.Sorted(maps.Keys(f.tables)), nil
}

func (f *fake) GetTable(_ context.Context, _, name string) (*hms.Table, error) {
	if t := f.tables[name]; t != nil {
		return t, nil
	}
	return nil, &hms.NoSuchObjectException{}
}

func (f *fake) GetTableReq(ctx context.Context, r *hms.GetTableRequest) (*hms.GetTableResult_, error) {
	t, err := f.GetTable(ctx, r.DbName, r.TblName)
	return &hms.GetTableResult_{Table: t}, err
}

func (f *fake) GetTableObjectsByName(_ context.Context, _ string, names []string) (found []*hms.Table, _ error) {
	f.fetches++
	for _, name := range names {
		found = append(found, f.tables[name])
	}
	return found, nil
}

func (f *fake) GetTableObjectsByNameReq(ctx context.Context, r *hms.GetTablesRequest) (*hms.GetTablesResult_, error) {
	found, err := f.GetTableObjectsByName(ctx, r.DbName, r.TblNames)
	return &hms.GetTablesResult_{Tables: found}, err
}

func (f *fake) CreateTable(_ context.Context, t *hms.Table) error {
	f.tables[t.TableName] = t
	return f.changed()
}

func (f *fake) DropTable(_ context.Context, _, name string, _ bool) error {
	delete(f.tables, name)
	return f.changed()
}

func (f *fake) AlterTableWithEnvironmentContext(_ context.Context, _, name string, t *hms.Table, _ *hms.EnvironmentContext) error {
	if f.refusal != nil {
		return f.refusal
	}
	delete(f.tables, name)
	f.tables[t.TableName] = t
	return f.changed()
}

func (f *fake) changed() error {
	if f.altered != nil {
		return f.altered()
	}
	return nil
}

func (f *fake) Lock(ctx context.Context, r *hms.LockRequest) (*hms.LockResponse, error) {
	if f.holdBack {
		f.holdBack = false
		f.late = r
		return nil, thrift.ErrAbandonRequest
	}
	for _, r := range []*hms.LockRequest{f.late, r} {
		if r != nil {
			f.lastID++
			f.locks = append(f.locks, f.lastID)
			f.agents[f.lastID] = r.AgentInfo
			f.late = nil
		}
	}
	return f.CheckLock(ctx, &hms.CheckLockRequest{Lockid: f.lastID})
}

func (f *fake) CheckLock(_ context.Context, r *hms.CheckLockRequest) (*hms.LockResponse, error) {
	if f.locks[0] != r.Lockid {
		return &hms.LockResponse{Lockid: r.Lockid, State: hms.LockState_WAITING}, nil
	}
	return &hms.LockResponse{Lockid: r.Lockid, State: hms.LockState_ACQUIRED}, nil
}

func (f *fake) ShowLocks(context.Context, *hms.ShowLocksRequest) (*hms.ShowLocksResponse, error) {
	reply := &hms.ShowLocksResponse{}
	state := hms.LockState_ACQUIRED
	for _, id := range f.locks {
		reply.Locks = append(reply.Locks, &hms.ShowLocksResponseElement{Lockid: id, State: state, Type: hms.LockType_EXCLUSIVE, User: "etl", Hostname: "worker", AgentInfo: new(f.agents[id])})
		state = hms.LockState_WAITING
	}
	return reply, nil
}

func (f *fake) Heartbeat(_ context.Context, r *hms.HeartbeatRequest) error {
	f.beats++
	if !slices.Contains(f.locks, *r.Lockid) {
		return &hms.NoSuchLockException{Message: "no such lock"}
	}
	return nil
}

func (f *fake) Unlock(_ context.Context, r *hms.UnlockRequest) error {
	f.locks = slices.DeleteFunc(f.locks, func(id int64) bool { return id == r.Lockid })
	return nil
}

// with runs look while no call is being served.
func (f *fake) with(look func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	look()
}

func newFake() *fake { return &fake{tables: map[string]*hms.Table{}, agents: map[int64]string{}} }

// serve returns the URI of a server that lacks some calls.
func (f *fake) serve(t *testing.T, without ...string) (uri string, stop func()) {
	processor := hms.NewThriftHiveMetastoreProcessor(f)
	thrift.WrapProcessor(processor, func(_ string, next thrift.TProcessorFunction) thrift.TProcessorFunction {
		return thrift.WrappedTProcessorFunction{Wrapped: func(ctx context.Context, id int32, in, out thrift.TProtocol) (bool, thrift.TException) {
			f.mu.Lock()
			defer f.mu.Unlock()
			return next.Process(ctx, id, in, out)
		}}
	})
	for _, call := range without {
		delete(processor.ProcessorMap(), call)
	}
	return listen(t, func(socket net.Conn) {
		p := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), nil)
		for {
			if ok, err := processor.Process(context.Background(), p, p); !ok && !unknownMethod(err) {
				return
			}
		}
	})
}

func listen(t *testing.T, serve func(net.Conn)) (uri string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	stop = func() { _ = listener.Close(); cancel() }
	t.Cleanup(stop)
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = socket.Close() })
			go func() { defer socket.Close(); serve(socket) }()
		}
	}()
	return "thrift://" + listener.Addr().String(), stop
}

var tableT = catalog.Name{Namespace: "db", Table: "t"}

// withTable opens a catalog, and creates db.t in it.
func withTable(t *testing.T, uri string, properties map[string]string) (catalog.Catalog, catalog.State) {
	r, err := Open(t.Context(), uri, "", "", props.New(properties))
	require.NoError(t, err)
	c := catalog.Over(r, fileio.Local{})
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	m, err := table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, t.TempDir(), nil)
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), tableT, m))
	state, err := c.Load(t.Context(), tableT)
	require.NoError(t, err)
	return c, state
}

func commit(ctx context.Context, c catalog.Catalog, base catalog.State) error {
	_, err := c.Commit(ctx, base, []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"k": "v"})})
	return err
}
