package metafile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"
)

// Writers test against Java, which accepts more than iceberg-go does. So iceberg-go is shown a
// file as Java understands it. That is only a view: the file's own text stays as it is.

// parseAsJava has iceberg-go parse the parts, and leaves them unchanged.
func (p parts) parseAsJava() (table.Metadata, error) {
	p.others = maps.Clone(p.others)
	p.others.dropIgnored()
	p.others.numberPartitionFields()
	if m, err := p.parse(); err == nil {
		return m, nil
	}

	// Few files need this, and it is slow for a table with many schemas.
	p.others.respell()
	return p.parse()
}

func (p parts) parse() (_ table.Metadata, err error) {
	p.others["schemas"], err = quoteLargeLongs(p.others["schemas"])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", table.ErrInvalidMetadata, err)
	}
	return table.ParseMetadataBytes(p.encode())
}

// dropIgnored drops the members at which Java does not look.
func (o object) dropIgnored() {
	version := gjson.ParseBytes(o["format-version"]).Int()
	if version < 2 {
		delete(o, "last-sequence-number")
	}
	if version < 3 {
		delete(o, "next-row-id")
	}
	if version == 1 && o["schemas"] == nil {
		delete(o, "current-schema-id")
	}
}

// numberPartitionFields gives ids to partition fields that have none. Their manifests count from
// 1000 in each spec, whereas iceberg-go would go on from the table's last id.
func (o object) numberPartitionFields() {
	number := func(fields any) {
		list, _ := fields.([]any)
		for i, item := range list {
			if field, ok := item.(map[string]any); ok && field["field-id"] == nil {
				field["field-id"] = iceberg.PartitionDataIDStart + i
			}
		}
	}
	o.edit("partition-spec", number)
	o.edit("partition-specs", func(specs any) {
		eachObject(specs, func(spec map[string]any) { number(spec["fields"]) })
	})
}

// respell puts words in lower case, and mends what else Java takes in several forms.
func (o object) respell() {
	for _, key := range []string{"schema", "schemas"} {
		o.edit(key, respellTypes)
	}
	for _, key := range []string{"partition-spec", "partition-specs", "sort-orders", "refs"} {
		o.edit(key, func(v any) { eachObject(v, respellWords) })
	}

	// Java reads a table whose sort order is not there. The table is then not sorted.
	const orderKey = "default-sort-order-id"
	if id := gjson.ParseBytes(o[orderKey]); id.Type == gjson.Number {
		if !gjson.GetBytes(o["sort-orders"], fmt.Sprintf("#(order-id==%d)", id.Int())).Exists() {
			o[orderKey] = json.RawMessage("0")
			o.addUnsortedOrder()
		}
	}
}

// addUnsortedOrder adds the sort order with the id 0, unless the table has it.
func (o object) addUnsortedOrder() {
	orders := gjson.ParseBytes(o["sort-orders"])
	if orders.Get("#(order-id==0)").Exists() {
		return
	}
	all := []string{`{"order-id":0,"fields":[]}`}
	for _, order := range orders.Array() {
		all = append(all, order.Raw)
	}
	o["sort-orders"] = json.RawMessage("[" + strings.Join(all, ",") + "]")
}

// respellTypes mends the names of the primitive types in a schema, or in a list of them.
func respellTypes(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			respellTypes(item)
		}
	case map[string]any:
		for _, key := range []string{"fields", "type", "element", "key", "value"} {
			if name, ok := v[key].(string); ok {
				v[key] = respellType(name)
			}
			respellTypes(v[key])
		}
	}
}

func respellType(name string) string {
	lower := strings.ToLower(name)
	if strings.HasPrefix(lower, "geo") {
		return name // Its reference system is a name in which case counts.
	}
	return strings.Join(strings.Fields(lower), "")
}

// respellWords mends a partition field, a sort field or a ref.
func respellWords(members map[string]any) {
	for _, key := range []string{"direction", "null-order", "type"} {
		if word, ok := members[key].(string); ok {
			members[key] = strings.ToLower(word)
		}
	}
	if members["source-id"] != nil {
		delete(members, "source-ids")
	}
}

// edit lets change alter a member's decoded value in place. It does nothing if there is no such member.
func (o object) edit(key string, change func(any)) {
	var v any
	decoder := json.NewDecoder(bytes.NewReader(o[key]))
	decoder.UseNumber()
	if decoder.Decode(&v) != nil {
		return
	}
	change(v)
	o[key], _ = json.Marshal(v) // It came from JSON, so this cannot fail.
}

// eachObject visits every object in a decoded JSON value.
func eachObject(v any, visit func(map[string]any)) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			eachObject(item, visit)
		}
	case map[string]any:
		visit(v)
		for _, item := range v {
			eachObject(item, visit)
		}
	}
}
