package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

// A server is a running Sinter, and an open connection to it.
type server struct {
	*peers.Sinter
	db *sql.DB
}

// withTimedServer is withServer for the server that is measured, which -profile applies to.
func (a *attempt) withTimedServer(ctx context.Context, flags []string, f func(context.Context, server) error) error {
	name := costCase{table: a.table, costTask: a.costTask}.fullName()
	profile, err := a.profileFlags(strings.ReplaceAll(name, "/", "-"))
	if err != nil {
		return err
	}
	return a.withServer(ctx, append(profile, flags...), f)
}

// withServer runs f beside a new server, which has the attempt's state and the cases' memory limit.
func (a *attempt) withServer(ctx context.Context, flags []string, f func(context.Context, server) error) (err error) {
	flags = slices.Concat([]string{"--state", a.state, "--memory-limit", costMemoryLimit}, flags)
	sinter, err := peers.StartSinterAt(ctx, a.binary, a.place, flags...)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			// A server that is far over its time or memory may take long to stop by itself.
			err = errors.Join(err, sinter.Kill())
			return
		}
		err = sinter.Close()
	}()

	db, err := connect(sinter)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := db.PingContext(ctx); err != nil {
		return err
	}

	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go watchMemory(watched, sinter.PID(), cancel)
	err = f(watched, server{Sinter: sinter, db: db})
	if errors.Is(err, context.Canceled) {
		return context.Cause(watched)
	}
	return err
}

// watchMemory cancels the context if a process takes so much memory that it endangers the machine.
func watchMemory(ctx context.Context, pid int, cancel context.CancelCauseFunc) {
	const mostGiB = 6
	for ctx.Err() == nil {
		peak, _ := peakMemory(pid) // If the process has gone, its statement fails.
		if peak > mostGiB<<30 {
			cancel(fmt.Errorf("it was stopped at %d GiB of memory", mostGiB))
		}
		time.Sleep(100 * time.Millisecond)
	}
}
