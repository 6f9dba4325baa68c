package main

import "strings"

// These tables have the same events. Spark infers the shredding of each file from its first rows, so the files of the
// second table differ in the widths of their numbers, and in which of the rarer fields they shred.
var (
	plainEvents    = eventsTable("db.plain_events", "false")
	shreddedEvents = eventsTable("db.shredded_events", "true")
)

func eventsTable(name, shred string) *input {
	properties := "TBLPROPERTIES ('write.parquet.shred-variants'='" + shred + "', "
	return &input{
		table: name,
		sql:   []string{strings.Replace(create("", 3), "TBLPROPERTIES (", properties, 1) + events},
		// Spark cannot hash a variant. Its JSON does not show how wide a number is, which the interop tests see to.
		hashed: "l_orderkey, l_shipdate, l_discount, l_extendedprice, to_json(event), schema_of_variant(event)",
	}
}

// events is a query with an event for each line of a quarter of the orders, in 200 parts. An event is parsed from
// about 400 bytes of JSON, in which some fields are often missing, and one is a number or a string.
const events = `SELECT l_orderkey, l_shipdate, l_discount, l_extendedprice, parse_json(to_json(named_struct(
		'type', CASE l_returnflag WHEN 'R' THEN 'return' WHEN 'A' THEN 'purchase' ELSE 'shipment' END,
		'at', timestamp_seconds(unix_date(l_shipdate) * 86400L + pmod(hash(l_partkey), 86400)),
		'session', substr(md5(CAST(l_orderkey AS string)), 1, 16),
		'user', named_struct('id', l_suppkey, 'member', l_linestatus = 'F',
			'region', element_at(array('eu', 'us', 'apac'), CAST(l_suppkey % 3 + 1 AS int))),
		'item', named_struct('part', l_partkey, 'quantity', CAST(l_quantity AS int), 'price', l_extendedprice,
			'discount', if(l_discount > 0, l_discount, NULL)),
		'shipping', named_struct('mode', l_shipmode, 'note', l_shipinstruct, 'due', l_commitdate),
		'tags', slice(split(trim(l_comment), ' '), 1, l_linenumber % 4),
		'review', if(l_returnflag = 'R', named_struct('stars', l_partkey % 5, 'text', l_comment), NULL),
		'coupon', if(l_partkey % 10 = 0, concat('SAVE', l_suppkey % 50), NULL),
		'status', parse_json(if(l_partkey % 40 = 0, '"retried"', CAST(200 + l_linenumber AS string)))))) AS event
	FROM (SELECT /*+ REPARTITION_BY_RANGE(200, l_orderkey) */ * FROM lineitem WHERE l_orderkey % 4 = 1
		SORT BY l_orderkey, l_linenumber)`
