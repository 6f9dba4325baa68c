package policy

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sinter/sinter/internal/state"
)

// A Store keeps rules, global settings and records in the state database.
type Store struct{ DB *state.DB }

// Rules returns every rule.
func (s Store) Rules(ctx context.Context) (Rules, error) {
	type row struct {
		Rule
		params []byte
	}
	fields := func(r *row) []any {
		return []any{&r.Target.Namespace, &r.Target.Table, &r.Activity, &r.UUID, &r.Enabled, &r.params}
	}
	rows, err := state.Select(ctx, s.DB, fields, `
		SELECT namespace, table_name, activity, table_uuid, enabled, params
		FROM sinter_policies ORDER BY namespace, table_name`)
	if err != nil {
		return Rules{}, fmt.Errorf("read the policies: %w", err)
	}

	rules := make([]Rule, len(rows))
	for i, r := range rows {
		rules[i] = r.Rule
		if err := json.Unmarshal(r.params, &rules[i].Params); err != nil {
			return Rules{}, fmt.Errorf("read the %s policy of %s: %w", r.Activity, r.Target, err)
		}
	}
	return newRules(rules), nil
}

// Put adds a rule, in place of the target's earlier one.
func (s Store) Put(ctx context.Context, r Rule) error {
	params, err := json.Marshal(r.Params)
	if err != nil {
		return err
	}
	return s.exec(ctx, "store the policy", `
		INSERT INTO sinter_policies (namespace, table_name, activity, table_uuid, enabled, params)
		VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (namespace, table_name, activity) DO UPDATE
		SET table_uuid = excluded.table_uuid, enabled = excluded.enabled, params = excluded.params`,
		r.Target.Namespace, r.Target.Table, string(r.Activity), r.UUID, r.Enabled, string(params))
}

// Remove takes a target's own rule away.
func (s Store) Remove(ctx context.Context, t Target, a Activity) error {
	return s.exec(ctx, "remove the policy",
		`DELETE FROM sinter_policies WHERE namespace = $1 AND table_name = $2 AND activity = $3`,
		t.Namespace, t.Table, string(a))
}

// Forget removes what is known of a dropped table or database, but for its opt-outs.
func (s Store) Forget(ctx context.Context, t Target) error {
	const within = `namespace = $1 AND (table_name = $2 OR $2 = '')`
	err := s.exec(ctx, "remove the policies",
		`DELETE FROM sinter_policies WHERE enabled AND `+within, t.Namespace, t.Table)
	if err != nil {
		return err
	}
	return s.exec(ctx, "remove the record of checks", `DELETE FROM sinter_tables WHERE `+within, t.Namespace, t.Table)
}

// Globals returns what SET GLOBAL has stored.
func (s Store) Globals(ctx context.Context) (map[string]string, error) {
	type row struct{ name, value string }
	fields := func(r *row) []any { return []any{&r.name, &r.value} }
	rows, err := state.Select(ctx, s.DB, fields, `SELECT name, value FROM sinter_globals`)
	if err != nil {
		return nil, fmt.Errorf("read the global settings: %w", err)
	}
	globals := map[string]string{}
	for _, r := range rows {
		globals[r.name] = r.value
	}
	return globals, nil
}

// SetGlobal stores a global setting, or with nil removes it.
func (s Store) SetGlobal(ctx context.Context, name string, value *string) error {
	if value == nil {
		return s.exec(ctx, "reset "+name, `DELETE FROM sinter_globals WHERE name = $1`, name)
	}
	return s.exec(ctx, "store "+name, `
		INSERT INTO sinter_globals (name, value) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, *value)
}

// exec runs a statement, and starts its error with what the statement was doing.
func (s Store) exec(ctx context.Context, doing, query string, args ...any) error {
	if _, err := s.DB.ExecContext(ctx, query, args...); err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return nil
}
