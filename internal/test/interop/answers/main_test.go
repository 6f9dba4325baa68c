//go:build interop

package answers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sinter/sinter/internal/test/peers"
)

// The addresses of the servers, for the driver.
var sinterDSN, mysqlDSN string

func TestMain(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "sinter-answers-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	sinter, err := peers.StartSinter(ctx, "../../../../bin/sinter", peers.Warehouse(dir+"/lake"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sinter.Close()) }()
	oracle, err := peers.StartMySQL(ctx, dir, peers.Place{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, oracle.Close()) }()

	sinterDSN = fmt.Sprintf("root@tcp(%s)/", sinter.Addr())
	mysqlDSN = fmt.Sprintf("%s:%s@tcp(%s)/", oracle.User, oracle.Password, oracle.Addr)
	if err := fill(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some answers differ")
	}
	return nil
}

// fill gives both servers the same tables, and MySQL the rules of the zones.
func fill(ctx context.Context) error {
	both, err := connect(ctx)
	if err != nil {
		return err
	}
	defer both.close()

	for _, statement := range zoneRules("UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe") {
		if _, err := both.mysql.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return both.exec(ctx,
		"SET time_zone = '+00:00'", "CREATE DATABASE shop", "USE shop",
		"CREATE TABLE moments (id int, d date, dt datetime(6), ts timestamp(6) NULL, t time(6), s text, n bigint)",
		"INSERT INTO moments VALUES "+moments(),
		"CREATE TABLE sales (id int, region varchar(9), item varchar(9), d date, qty int, price decimal(9, 2))",
		"INSERT INTO sales VALUES "+sales())
}

// zoneRules returns the statements that teach MySQL some zones, from 1970 to 2037.
func zoneRules(names ...string) []string {
	var statements []string
	add := func(table, format string, args ...any) {
		statements = append(statements, "INSERT INTO mysql."+table+" VALUES "+fmt.Sprintf(format, args...))
	}
	for i, name := range names {
		zone, _ := time.LoadLocation(name) // The program carries all zones.
		var offsets, changes []string
		var known []int
		for at := time.Unix(0, 0).In(zone); !at.IsZero() && at.Year() < 2038; _, at = at.ZoneBounds() {
			_, offset := at.Zone()
			if !slices.Contains(known, offset) {
				offsets = append(offsets, fmt.Sprintf("(%d, %d, %d, %t, 'Z')", i+1, len(known), offset, at.IsDST()))
				known = append(known, offset)
			}
			changes = append(changes, fmt.Sprintf("(%d, %d, %d)", i+1, at.Unix(), slices.Index(known, offset)))
		}
		add("time_zone", "(%d, 'N')", i+1)
		add("time_zone_name", "('%s', %d)", name, i+1)
		add("time_zone_transition_type", "%s", strings.Join(offsets, ", "))
		add("time_zone_transition", "%s", strings.Join(changes, ", "))
	}
	return statements
}
