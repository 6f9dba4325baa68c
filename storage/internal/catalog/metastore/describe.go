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

	"github.com/sinter/sinter/internal/history"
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

// newTable returns the entry of an external table that has no columns and no pointer yet.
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

// describe makes an entry point at next, and copies into it what Java would copy: the
// properties, the columns, the folder and a summary. For a new table, before is nil.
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

	if t.Sd == nil {
		t.Sd = &hms.StorageDescriptor{}
	}
	if t.Sd.SerdeInfo == nil {
		t.Sd.SerdeInfo = &hms.SerDeInfo{}
	}
	// The server may refuse a change of columns, so they are left alone unless the schema has changed.
	if before == nil || before.CurrentSchema().ID != m.CurrentSchema().ID {
		t.Sd.Cols = columns(m.CurrentSchema(), t.Sd.Cols)
	}
	if before == nil || before.Location() != m.Location() {
		t.Sd.Location = qualify(m.Location())
	}
	// If the property is not set, another engine's configuration has decided, and that stays.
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

// totalKeys maps Hive's statistics to the keys that hold them in a snapshot's summary.
var totalKeys = map[string]string{
	"numFiles":  "total-data-files",
	"numRows":   "total-records",
	"totalSize": "total-files-size",
}

// summarize sets the parameters that describe a table's current state.
func (r *registry) summarize(parameters map[string]string, m table.Metadata) {
	parameters[uuidKey] = m.TableUUID().String()
	parameters[noStatsKey] = "true"
	parameters["snapshot-count"] = strconv.Itoa(len(history.Stubs(m)))
	delete(parameters, "COLUMN_STATS_ACCURATE")

	// setJSON sets a parameter to a value's JSON. It removes the parameter if the value is absent or too long.
	setJSON := func(key string, present bool, value any) {
		delete(parameters, key)
		if !present {
			return
		}
		if text, err := json.Marshal(value); err == nil && len(text) <= r.maxParameterBytes {
			parameters[key] = string(text)
		}
	}
	spec := m.PartitionSpec()
	setJSON("current-schema", true, m.CurrentSchema())
	setJSON("default-partition-spec", !spec.IsUnpartitioned(), spec)
	setJSON("default-sort-order", !m.SortOrder().IsUnsorted(), m.SortOrder())

	current := m.CurrentSnapshot()
	snapshot := cmp.Or(current, &table.Snapshot{})
	summary := cmp.Or(snapshot.Summary, &table.Summary{}).Properties
	setJSON("current-snapshot-id", current != nil, snapshot.SnapshotID)
	setJSON("current-snapshot-timestamp-ms", current != nil, snapshot.TimestampMs)
	setJSON("current-snapshot-summary", summary != nil, summary)
	for key, summaryKey := range totalKeys {
		if value, ok := summary[summaryKey]; ok {
			parameters[key] = value
		}
	}
}

// setEngine names the Java classes by which Hive itself reads a table. If Hive is not
// enabled, they are placeholders that need no Iceberg library.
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

// columns returns a schema's columns as Hive spells them. before is what the metastore has now.
func columns(schema *iceberg.Schema, before []*hms.FieldSchema) []*hms.FieldSchema {
	oldTypes := map[string]string{}
	for _, c := range before {
		oldTypes[strings.ToLower(c.Name)] = c.Type
	}

	var all []*hms.FieldSchema
	for _, f := range schema.Fields() {
		typeName := hivetable.TypeName(f.Type, nearestType)
		// Clients of Hive 3 have a type of their own for timestamptz, and the server may refuse to change it.
		old := oldTypes[strings.ToLower(f.Name)]
		if strings.ReplaceAll(old, " with local time zone", "") == typeName {
			typeName = old
		}
		all = append(all, &hms.FieldSchema{Name: f.Name, Type: typeName, Comment: hivetable.Comment(f.Doc)})
	}
	return all
}

// nearestType names a stand-in for a type that Hive does not have, and would refuse.
func nearestType(t iceberg.Type) string {
	switch t.(type) {
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	}
	return "binary"
}
