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

// A worker is a child process that answers each line of its input with a line of JSON.
// It first sends an empty answer, to say that it is ready.
type worker struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
	failed   bool // set once query has reported that the process ended
}

type answer struct {
	Rows  [][]string
	Error string
}

func startWorker(cmd *exec.Cmd) (*worker, error) {
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}

	w := &worker{cmd: cmd, requests: in, answers: json.NewDecoder(out)}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	if err := w.answers.Decode(new(answer)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s did not start: %w", cmd.Path, err), w.close())
	}
	return w, nil
}

func (w *worker) pid() int { return w.cmd.Process.Pid }

// query sends a request and returns the rows of its answer. It kills the worker if the context ends first.
func (w *worker) query(ctx context.Context, request string) ([][]string, error) {
	stop := context.AfterFunc(ctx, func() { _ = w.cmd.Process.Kill() })
	defer stop()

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
	closeErr := w.requests.Close()
	waitErr := w.cmd.Wait()
	if w.failed {
		return nil
	}
	return errors.Join(closeErr, waitErr)
}
