package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sinter/sinter/storage"
)

// connectionLike matches a --state that was meant for a database server. Taken as a directory,
// it would cut this host off from the others, and might put a password into a file's name.
var connectionLike = regexp.MustCompile(
	`(?i)^(postgres|postgresql|sqlite|jdbc):|(^|\s)(host|password|dbname)\s*=|^[^/]*:.*@`)

// locateState applies the default of --state, and keeps orphan removal out of a state directory.
func (o *options) locateState() error {
	state := o.service.State
	switch {
	case state == "":
		dir, err := defaultState(o.storage)
		if err != nil {
			return err
		}
		o.service.State = dir
	case strings.Contains(state, "://"):
		return nil
	case connectionLike.MatchString(state):
		return errors.New("--state takes a directory, or a URI as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	o.storage.Reserved = []string{o.service.State}
	return nil
}

// defaultState returns a directory in the warehouse if that is local, and otherwise
// one of the catalog's own in the user's directory for state.
func defaultState(cfg storage.Config) (string, error) {
	if dir := cfg.Dir(); dir != "" {
		return filepath.Join(dir, ".sinter"), nil
	}
	stateHome := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(stateHome) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no place for the state (%w); give --state", err)
		}
		stateHome = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(stateHome, "sinter", catalogID(cfg)), nil
}

// volatileParts matches the parts of a URI that may change while the catalog stays the same.
var volatileParts = regexp.MustCompile(`^jdbc:|[^/]*@|/*(\?.*)?$`)

// catalogID returns a name that stands for a catalog. Existing states are found by
// this name, so the way in which it is made must never change.
func catalogID(cfg storage.Config) string {
	identity := []string{
		volatileParts.ReplaceAllString(cfg.Catalog, ""),
		cfg.CatalogName,
		strings.TrimRight(cfg.Warehouse, "/"),
	}
	if strings.HasPrefix(cfg.Catalog, "glue:") {
		p := cfg.Properties
		region := cmp.Or(p["glue.region"], p["client.region"], os.Getenv("AWS_REGION"))
		identity = append(identity, p["glue.id"], p["glue.endpoint"], region, os.Getenv("AWS_PROFILE"))
	}
	sum := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}
