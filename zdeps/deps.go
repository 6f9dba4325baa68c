// Package zdeps pins dependencies while the tree is being laid out.
package zdeps

import (
	_ "github.com/RoaringBitmap/roaring/v2/roaring64"
	_ "github.com/apache/iceberg-go"
	_ "github.com/apache/iceberg-go/catalog/sql"
	_ "github.com/apache/iceberg-go/table"
	_ "github.com/apache/iceberg-go/table/dv"
	_ "github.com/cockroachdb/datadriven"
	_ "github.com/dolthub/go-mysql-server"
	_ "github.com/dolthub/go-mysql-server/server"
	_ "github.com/dustin/go-humanize"
	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jedib0t/go-pretty/v6/table"
	_ "github.com/knadh/koanf/v2"
	_ "github.com/parquet-go/parquet-go"
	_ "github.com/pingcap/tidb/pkg/parser"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver"
	_ "github.com/spf13/cobra"
	_ "github.com/stretchr/testify/require"
	_ "golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite"
	_ "pgregory.net/rapid"
)
