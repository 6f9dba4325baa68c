package metastore

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

// Parameters of a table in the metastore.
const (
	externalKey = "EXTERNAL"
	uuidKey     = "uuid"
	noStatsKey  = "DO_NOT_UPDATE_STATS"
	handlerKey  = "storage_handler"
)

// Properties of an Iceberg table.
const (
	ownerKey  = "hive.metastore.table.owner"
	engineKey = "engine.hive.enabled"
)

func (r *registry) newTable(name catalog.Name) *hms.Table {
	t := hms.NewTable()
	now := int32(time.Now().Unix())
	t.DbName = name.Namespace
	t.TableName = name.Table
	t.Owner = r.pool.user
	t.TableType = hivetable.External
	t.CreateTime = now
	t.LastAccessTime = now
	t.Retention = math.MaxInt32
	t.Parameters = map[string]string{externalKey: "TRUE"}
	t.Sd = &hms.StorageDescriptor{SerdeInfo: &hms.SerDeInfo{}}
	setEngine(t, false)
	return t
}

// describe makes a table point at next, and show what Java would show of it.
// For a new table, before is nil.
func (r *registry) describe(t *hms.Table, before table.Metadata, next catalog.State) {
	m := next.Metadata
	if before == nil {
		t.Owner = m.Properties().Get(ownerKey, t.Owner)
	} else {
		for key := range mirrored(before) {
			delete(t.Parameters, key)
		}
	}
	maps.Copy(t.Parameters, mirrored(m))
	t.Parameters = hivetable.Point(t.Parameters, next.Location)
	r.summarize(t.Parameters, m)

	t.Sd = cmp.Or(t.Sd, &hms.StorageDescriptor{})
	t.Sd.SerdeInfo = cmp.Or(t.Sd.SerdeInfo, &hms.SerDeInfo{})
	// The server may refuse other columns, so a commit that needs none offers none.
	if before == nil || before.CurrentSchema().ID != m.CurrentSchema().ID {
		t.Sd.Cols = columns(m.CurrentSchema(), t.Sd.Cols)
	}
	if before == nil || before.Location() != m.Location() {
		t.Sd.Location = qualify(m.Location())
	}
	// Without the property, another engine's configuration has decided.
	if value, ok := m.Properties()[engineKey]; ok {
		setEngine(t, strings.EqualFold(value, "true"))
	}
}

// mirrored returns the parameters that are copies of a table's properties.
func mirrored(m table.Metadata) map[string]string {
	parameters := map[string]string{}
	for key, value := range m.Properties() {
		switch key {
		case ownerKey, externalKey, hivetable.TypeKey, hivetable.PointerKey, hivetable.PreviousKey:
			// No property may move the pointer, or hand the files over to the metastore.
		case "gc.enabled":
			parameters["external.table.purge"] = value
		default:
			parameters[key] = value
		}
	}
	return parameters
}

// summarize sets the parameters that tell of a table's current state.
func (r *registry) summarize(parameters map[string]string, m table.Metadata) {
	parameters[uuidKey], parameters[noStatsKey] = m.TableUUID().String(), "true"
	parameters["snapshot-count"] = strconv.Itoa(len(m.Snapshots()))
	delete(parameters, "COLUMN_STATS_ACCURATE")
	show := func(key string, present bool, value any) {
		delete(parameters, key)
		if text, err := json.Marshal(value); present && err == nil && len(text) <= r.longest {
			parameters[key] = string(text)
		}
	}
	spec := m.PartitionSpec()
	current := m.CurrentSnapshot()
	show("current-schema", true, m.CurrentSchema())
	show("default-partition-spec", !spec.IsUnpartitioned(), spec)
	show("default-sort-order", !m.SortOrder().IsUnsorted(), m.SortOrder())
	s := cmp.Or(current, &table.Snapshot{})
	totals := cmp.Or(s.Summary, &table.Summary{}).Properties
	show("current-snapshot-id", current != nil, s.SnapshotID)
	show("current-snapshot-timestamp-ms", current != nil, s.TimestampMs)
	show("current-snapshot-summary", totals != nil, totals)
	for key, total := range map[string]string{"numFiles": "total-data-files", "numRows": "total-records", "totalSize": "total-files-size"} {
		if value, ok := totals[total]; ok {
			parameters[key] = value
		}
	}
}

// setEngine says whether Hive itself can query a table.
func setEngine(t *hms.Table, enabled bool) {
	d := t.Sd
	if enabled {
		const prefix = "org.apache.iceberg.mr.hive.HiveIceberg"
		d.InputFormat = prefix + "InputFormat"
		d.OutputFormat = prefix + "OutputFormat"
		d.SerdeInfo.SerializationLib = prefix + "SerDe"
		t.Parameters[handlerKey] = prefix + "StorageHandler"
		return
	}
	d.InputFormat = "org.apache.hadoop.mapred.FileInputFormat"
	d.OutputFormat = "org.apache.hadoop.mapred.FileOutputFormat"
	d.SerdeInfo.SerializationLib = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
	delete(t.Parameters, handlerKey)
}

func columns(schema *iceberg.Schema, before []*hms.FieldSchema) (all []*hms.FieldSchema) {
	spelled := map[string]string{}
	for _, c := range before {
		spelled[strings.ToLower(c.Name)] = c.Type
	}
	for _, f := range schema.Fields() {
		name := hivetable.TypeName(f.Type, nearest)
		// Clients of Hive 3 have a type for timestamptz, and the server may refuse to change it.
		if old := spelled[strings.ToLower(f.Name)]; strings.ReplaceAll(old, " with local time zone", "") == name {
			name = old
		}
		all = append(all, &hms.FieldSchema{Name: f.Name, Type: name, Comment: hivetable.Comment(f.Doc)})
	}
	return all
}

// nearest stands in for a type that Hive does not have, and would refuse.
func nearest(t iceberg.Type) string {
	switch t.(type) {
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	}
	return "binary"
}
