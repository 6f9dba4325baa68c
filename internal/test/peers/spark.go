package peers

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// driver is the Python program that runs Spark. It takes requests, and gives replies, as lines of JSON.
//
//go:embed driver.py
var driver string

// Spark is one warm Spark session whose default catalog is the warehouse's. It
// is safe for concurrent use.
type Spark struct {
	cmd  *exec.Cmd
	log  logBuffer
	pid  int           // of the JVM
	done chan struct{} // closed when no more replies can come

	mu       sync.Mutex
	requests io.WriteCloser
	lastID   int
	waiting  map[int]chan reply
}

type reply struct {
	ID     int
	Result json.RawMessage
	Error  string
}

// StartSpark starts Spark on a warehouse. The settings override the defaults.
func StartSpark(ctx context.Context, w Warehouse, settings map[string]string) (*Spark, error) {
	python, err := Tool("venv/bin/python")
	if err != nil {
		return nil, err
	}
	jars, err := Tool("jars")
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(merged(sparkSettings(w, classPath(jars)), settings))
	if err != nil {
		return nil, err
	}

	s := &Spark{done: make(chan struct{}), waiting: map[int]chan reply{}}
	s.cmd = exec.Command(python, "-c", driver, string(w), string(encoded))
	s.cmd.Dir = string(w)
	s.cmd.Env = append(environ(), "PYSPARK_PYTHON="+python)
	s.cmd.Stderr = &s.log
	s.requests, err = s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start Spark: %w", err)
	}

	go s.dispatch(replies)
	if err := s.Call(ctx, "pid", Args{}, &s.pid); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// sparkJars returns the folder of the jars that come with Spark.
func sparkJars() (string, error) {
	venv, err := Tool("venv")
	if err != nil {
		return "", err
	}
	dirs, _ := filepath.Glob(filepath.Join(venv, "lib/*/site-packages/pyspark/jars")) // The pattern is well formed.
	if len(dirs) == 0 {
		return "", fmt.Errorf("%s has no pyspark; run `make peers`", venv)
	}
	return dirs[0], nil
}

// classPath returns a class path of every jar in the folder jars, and in the folders beside it
// whose names start with its name. It adds the clients' folder, which has MySQL's JDBC driver.
func classPath(jars string) string {
	dirs, _ := filepath.Glob(jars + "*") // The pattern is well formed.
	dirs = append(dirs, filepath.Join(filepath.Dir(jars), "jdbc"))
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "*")
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

func sparkSettings(w Warehouse, classPath string) map[string]string {
	const catalog = "spark.sql.catalog.sinter"
	return map[string]string{
		"spark.master":                          "local[*]",
		"spark.driver.extraClassPath":           classPath,
		"spark.connect.grpc.binding.address":    "127.0.0.1",
		"spark.connect.grpc.binding.port":       "0",
		"spark.ui.enabled":                      "false",
		"spark.ui.showConsoleProgress":          "false",
		"spark.sql.extensions":                  "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
		"spark.sql.defaultCatalog":              "sinter",
		"spark.sql.session.timeZone":            "UTC",
		"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
		catalog:                                 "org.apache.iceberg.spark.SparkCatalog",
		catalog + ".type":                       "jdbc",
		catalog + ".uri":                        "jdbc:sqlite:" + w.catalog() + "?busy_timeout=60000",
		catalog + ".warehouse":                  string(w),
		catalog + ".jdbc.schema-version":        "V1",
		catalog + ".clients":                    "1",
		catalog + ".cache-enabled":              "false", // A cached table misses Sinter's commits.
	}
}

// dispatch hands each reply to the call that waits for it, until the driver exits.
func (s *Spark) dispatch(replies io.Reader) {
	defer close(s.done)
	decoder := json.NewDecoder(replies)
	for {
		var r reply
		if decoder.Decode(&r) != nil {
			return
		}
		s.mu.Lock()
		s.waiting[r.ID] <- r
		delete(s.waiting, r.ID)
		s.mu.Unlock()
	}
}

// Args are the arguments of an operation, by name.
type Args map[string]any

// Call runs an operation of driver.py and decodes its result, unless result is nil.
func (s *Spark) Call(ctx context.Context, op string, args Args, result any) error {
	answer, err := s.send(op, args)
	if err != nil {
		return fmt.Errorf("send to Spark: %w\n%s", err, &s.log)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.done:
		return fmt.Errorf("the Spark driver exited:\n%s", &s.log)
	case r := <-answer:
		if r.Error != "" {
			return fmt.Errorf("spark: %s %v: %s", op, args, r.Error)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(r.Result, result)
	}
}

func (s *Spark) send(op string, args Args) (<-chan reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	answer := make(chan reply, 1)
	s.waiting[s.lastID] = answer
	err := json.NewEncoder(s.requests).Encode(Args{"id": s.lastID, "op": op, "args": args})
	return answer, err
}

// Query runs one SQL statement.
func (s *Spark) Query(ctx context.Context, sql string) (Result, error) {
	var r Result
	err := s.Call(ctx, "sql", Args{"text": sql}, &r)
	return r, err
}

// PID returns the JVM's process id.
func (s *Spark) PID() int { return s.pid }

// Close stops Spark and waits for it to exit.
func (s *Spark) Close() error {
	err := s.requests.Close()
	<-s.done
	return errors.Join(err, s.cmd.Wait())
}
