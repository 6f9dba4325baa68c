package procedures

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// A PartitionValue is one "name = value" of a PARTITION clause. Value is the text of the
// SQL value, or nil for NULL. Queued jobs store it, so its JSON is part of the state's format.
type PartitionValue struct {
	Name  string  `json:"name"`
	Value *string `json:"value"`
}

// partitionCondition resolves one "name = value" to partition field ids.
func partitionCondition(env Env, columns []storage.PartitionColumn, v PartitionValue) (map[int]any, error) {
	if len(columns) == 0 {
		return nil, fault.Errorf(fault.ErrInvalid, "the table is not partitioned; leave PARTITION out, or use WHERE")
	}
	condition := map[int]any{}
	var names []string
	for _, c := range columns {
		names = append(names, cmp.Or(c.Column, c.Name))
		if !strings.EqualFold(v.Name, c.Name) && !strings.EqualFold(v.Name, c.Column) {
			continue
		}
		condition[c.ID] = nil
		if v.Value != nil {
			lit, err := predicate.Literal(*v.Value, c.Type, env.now().Location())
			if err != nil {
				return nil, fmt.Errorf("partition field %s: %w", c.Name, err)
			}
			condition[c.ID] = lit.Any()
		}
	}
	if len(condition) == 0 {
		return nil, fault.Errorf(fault.ErrNoColumn,
			"%q is not a partition field; the choices are %s, and WHERE takes any column",
			v.Name, strings.Join(names, ", "))
	}
	return condition, nil
}
