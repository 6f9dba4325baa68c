package main

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/test/peers"
)

// operations are the classes of request that an object store bills.
var operations = []string{"GET", "HEAD", "PUT", "LIST", "DELETE"}

// requestTable counts each case's requests to the store, with a row for each kind of file.
func requestTable(results []*costResult) string {
	var rows []string
	for _, r := range results {
		counts := map[string]map[string]int{}
		for _, request := range r.requests {
			file, operation := classify(request)
			if counts[file] == nil {
				counts[file] = map[string]int{}
			}
			counts[file][operation]++
		}

		task := "`" + r.name + "`"
		for _, file := range slices.Sorted(maps.Keys(counts)) {
			cells := []string{task, file}
			for _, operation := range operations {
				cells = append(cells, blankIfZero(counts[file][operation]))
			}
			rows = append(rows, row(cells...))
			task = "" // Only the first row of a task names it.
		}
	}
	return markdownTable(rows, append([]string{"Task on S3", "Of"}, operations...)...)
}

func blankIfZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// classify returns the kind of file that a request of S3's is about, and which of the operations it is.
func classify(r peers.Request) (file, operation string) {
	query := r.URL.Query()
	switch {
	case query.Has("list-type"):
		return "folders", "LIST"
	case query.Has("delete"):
		return "batches of files", "DELETE"
	case r.Method == http.MethodPost: // It begins or completes an upload in parts.
		return kindOfFile(r.URL.Path), "PUT"
	default:
		return kindOfFile(r.URL.Path), r.Method
	}
}

func kindOfFile(key string) string {
	name := path.Base(key)
	switch {
	case strings.HasSuffix(name, ".metadata.json"):
		return "metadata files"
	case strings.HasPrefix(name, "snap-"):
		return "manifest lists"
	case strings.HasSuffix(name, ".avro"):
		return "manifests"
	case strings.HasSuffix(name, ".parquet"):
		return "data files"
	default:
		return "other files"
	}
}
