package procedures

import (
	"context"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/ordering"
	"github.com/sinter/sinter/storage"
)

// distributionMode is the table property that tells Spark how to spread rows over its writers.
const distributionMode = "write.distribution-mode"

// SetWriteOrder is ALTER TABLE ... WRITE ORDERED BY order, or, if that is empty,
// WRITE UNORDERED. It changes no data file.
func SetWriteOrder(ctx context.Context, env Env, table storage.Name, order string) error {
	t, err := env.Catalog.Table(ctx, table)
	if err != nil {
		return err
	}
	if strings.TrimSpace(order) == "" {
		return t.SetSortOrder(ctx, nil, map[string]string{distributionMode: "none"})
	}

	parsed, err := ordering.Parse(order, t.Schema())
	if err != nil {
		return err
	}
	if parsed.Curve != "" {
		return fault.Errorf(fault.ErrInvalid,
			"Iceberg cannot store %s as a table's order; give it to rewrite_data_files as sort_order", parsed.Curve)
	}
	return t.SetSortOrder(ctx, parsed.Fields, map[string]string{distributionMode: "range"})
}
