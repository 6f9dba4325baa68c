package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A worker is a process that sends an empty answer once it is ready, and then one for each line of its input.
type worker struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
	failed   bool // query has reported its end
}

type answer struct {
	Rows  [][]string
	Error string
}

func startWorker(ctx context.Context, program string, args ...string) (_ *worker, err error) {
	w := &worker{cmd: exec.CommandContext(ctx, program, args...)}
	w.cmd.Stderr = os.Stderr
	if w.requests, err = w.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	w.answers = json.NewDecoder(out)
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	if err := w.answers.Decode(new(answer)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s did not start: %w", program, err), w.close())
	}
	return w, nil
}

func (w *worker) pid() int { return w.cmd.Process.Pid }

// query kills the worker if the context ends first.
func (w *worker) query(ctx context.Context, request string) ([][]string, error) {
	defer context.AfterFunc(ctx, func() { _ = w.cmd.Process.Kill() })()
	if _, err := fmt.Fprintln(w.requests, strings.ReplaceAll(request, "\n", " ")); err != nil {
		return nil, err
	}
	var a answer
	if err := w.answers.Decode(&a); err != nil {
		w.failed = true
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("its process ended: %w", err))
	}
	if a.Error != "" {
		return nil, errors.New(a.Error)
	}
	return a.Rows, nil
}

func (w *worker) close() error {
	if err := errors.Join(w.requests.Close(), w.cmd.Wait()); !w.failed {
		return err
	}
	return nil
}
