package grammar

import (
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
)

// defaultEdges is how the edges of a geography run unless its type says otherwise.
const defaultEdges = "spherical"

// geometryType parses what follows GEOMETRY: "[(crs)]".
func (p *parser) geometryType(column string) iceberg.Type {
	if !p.accept("(") {
		return iceberg.GeometryType{}
	}
	t, err := iceberg.GeometryTypeOf(p.crs(column, ",)"))
	p.expect(")")
	p.fail(err)
	return t
}

// geographyType parses what follows GEOGRAPHY: "[(crs [, algorithm])]".
func (p *parser) geographyType(column string) iceberg.Type {
	if !p.accept("(") {
		return iceberg.GeographyType{}
	}
	crs := p.crs(column, ",) \t\r\n\f")
	edges := defaultEdges
	if p.accept(",") {
		edges = p.next().Value()
	}
	p.expect(")")

	t, err := iceberg.GeographyTypeOf(crs, edges)
	if err != nil {
		p.invalid("column %q: the edges of a geography are spherical, vincenty, thomas, andoyer or karney, not %q",
			column, edges)
	}
	return t
}

// crs parses a coordinate reference system: a text, a bare name such as EPSG:3857, or a number as in Spark. It must
// not have any of the forbidden characters, with which the table's metadata could not be read back.
func (p *parser) crs(column, forbidden string) string {
	var crs string
	switch t := p.peek(0); {
	case t.Kind == sqltext.Quoted:
		crs = strings.TrimSpace(p.next().Value())
	case t.IsInteger():
		crs = crsOfSRID(p.integer("the SRID", 0, 999_999))
	default:
		crs = p.name("a reference system, such as 4326 or 'EPSG:3857'")
		p.expect(":")
		crs += ":" + p.next().Value()
	}

	if crs == "" || strings.ContainsAny(crs, forbidden) {
		p.invalid("column %q: %q does not name a reference system, as 'EPSG:3857' does", column, crs)
	}
	return crs
}

// crsOfSRID names a spatial reference id as Spark does.
func crsOfSRID(srid int) string {
	const wgs84 = 4326
	switch srid {
	case 0:
		return "SRID:0"
	case wgs84:
		return iceberg.DefaultGeoCRS
	}
	return "EPSG:" + strconv.Itoa(srid)
}

// shapeTypeName formats a geometry or geography, without the parameters that have their defaults.
func shapeTypeName(name, crs, edges string) string {
	// A slash after a star, even in a string, would end the comment that the type is in.
	quoted := strings.ReplaceAll(sqltext.OneLineString(crs), "*/", `*\/`)
	switch {
	case edges != defaultEdges:
		return name + "(" + quoted + ", " + edges + ")"
	case crs != iceberg.DefaultGeoCRS:
		return name + "(" + quoted + ")"
	}
	return name
}
