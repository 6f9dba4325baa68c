package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/sinter/sinter/cmd/internal/demo"
	"github.com/sinter/sinter/sqlengine"
)

// prepareDemo keeps the demo away from real tables and a real state. Without a
// warehouse it makes one, which remove deletes.
func (o *options) prepareDemo(flags *pflag.FlagSet) (remove func() error, err error) {
	if o.storage.Catalog != "" || o.service.State != "" {
		return nil, errors.New("--demo makes a catalog and a state of its own; " +
			"leave out --catalog and --state, in the environment and the config file too")
	}
	if !flags.Changed("check-interval") {
		o.service.CheckInterval = 15 * time.Second
	}
	if o.storage.Warehouse != "" {
		if files, _ := os.ReadDir(o.storage.Dir()); len(files) > 0 {
			return nil, fmt.Errorf(
				"--demo needs an empty warehouse, and %s has files; give another, or none for a temporary one",
				o.storage.Warehouse)
		}
		return func() error { return nil }, nil
	}

	dir, err := os.MkdirTemp("", "sinter-demo-")
	if err != nil {
		return nil, err
	}
	o.storage.Warehouse = dir
	return func() error { return os.RemoveAll(dir) }, nil
}

// startDemo writes the sample tables, and returns the task that goes on writing.
func (o *options) startDemo(ctx context.Context, engine *sqlengine.Engine) (task, error) {
	o.log.Info("writing sample tables", "warehouse", o.storage.Warehouse)
	writer, err := demo.Start(ctx, engine)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		writer.Run(ctx, o.log)
		return nil
	}, nil
}
