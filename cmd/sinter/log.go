package main

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// logOptions are the flags of the log.
type logOptions struct {
	format string
	level  string
}

func (l *logOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, "log-format", "text", "how to write the log: text or json")
	flags.StringVar(&l.level, "log-level", "info", "the least `level` that is logged: debug, info, warn or error")
}

func (l *logOptions) open(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(l.level)); err != nil {
		return nil, fmt.Errorf("--log-level is %q; it must be debug, info, warn or error", l.level)
	}

	opts := &slog.HandlerOptions{Level: level}
	switch l.format {
	case "text":
		return slog.New(slog.NewTextHandler(w, opts)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, opts)), nil
	}
	return nil, fmt.Errorf("--log-format is %q; it must be text or json", l.format)
}
