package plan

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
)

// A Conversion says what becomes of a table's Avro files, given that Sinter writes only Parquet.
// With the zero value, they are rewritten whenever a Parquet file would be.
type Conversion struct {
	// Wanted says that being in Avro is reason enough to rewrite a data file.
	Wanted bool
	// Obstacle, if not empty, is the storage.File.Obstacle of every Avro file.
	Obstacle string
}

// ParseConversion reads a table's properties. A table that asks for another format than
// Parquet may have readers that need it, so its files keep theirs unless the owner agrees.
func ParseConversion(props map[string]string) (Conversion, error) {
	wanted, err := setting.Bool(props, ConvertToParquet, false)
	if err != nil {
		return Conversion{}, err
	}
	format, isSet := props[table.WriteFormatDefaultKey]
	format = strings.ToLower(strings.TrimSpace(format))
	if wanted || !isSet || format == "parquet" {
		return Conversion{Wanted: wanted}, nil
	}
	obstacle := fmt.Sprintf("in Avro format, and %s is %q; set %s = true to have Sinter rewrite it as Parquet",
		table.WriteFormatDefaultKey, format, ConvertToParquet)
	return Conversion{Obstacle: obstacle}, nil
}

// whyConvert is the reason to rewrite data files that are left for no other.
const whyConvert = "Avro is to become Parquet (see " + ConvertToParquet + ")"
