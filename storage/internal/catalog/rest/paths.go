package rest

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// The endpoints, as a server's configuration lists them.
const (
	getConfig       = "GET /v1/config"
	listNamespaces  = "GET /v1/{prefix}/namespaces"
	createNamespace = "POST /v1/{prefix}/namespaces"
	loadNamespace   = "GET /v1/{prefix}/namespaces/{namespace}"
	dropNamespace   = "DELETE /v1/{prefix}/namespaces/{namespace}"
	updateNamespace = "POST /v1/{prefix}/namespaces/{namespace}/properties"
	registerTable   = "POST /v1/{prefix}/namespaces/{namespace}/register"
	listTables      = "GET /v1/{prefix}/namespaces/{namespace}/tables"
	createTable     = "POST /v1/{prefix}/namespaces/{namespace}/tables"
	loadTable       = "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"
	updateTable     = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}"
	dropTable       = "DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}"
	loadCredentials = "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials"
	renameTable     = "POST /v1/{prefix}/tables/rename"
)

// A namespace is the levels of a namespace's name, outermost first.
type namespace []string

func (n namespace) String() string { return strings.Join(n, ".") }

// key returns a text that differs between any two namespaces, which String does not.
func (n namespace) key() string { return fmt.Sprintf("%q", []string(n)) }

// hasDotInLevel reports whether the namespace cannot be recovered by splitting its String at the dots.
func (n namespace) hasDotInLevel() bool { return strings.Count(n.String(), ".") >= len(n) }

// An ident is a table as the protocol names it.
type ident struct {
	Namespace namespace `json:"namespace"`
	Table     string    `json:"name"`
}

func (id ident) name() catalog.Name {
	return catalog.Name{Namespace: id.Namespace.String(), Table: id.Table}
}

// key returns a text that differs between any two tables.
func (id ident) key() string { return fmt.Sprintf("%q %q", []string(id.Namespace), id.Table) }

// route returns the method and the path of an endpoint for a table, or for just its namespace.
func (c *client) route(endpoint string, id ident) (method, path string, err error) {
	if !c.offers(endpoint) {
		return "", "", fault.Errorf(fault.ErrUnsupported, "the catalog's server does not offer %s", endpoint)
	}
	if strings.Contains(endpoint, "{namespace}") && slices.ContainsFunc(id.Namespace, altersPath) {
		return "", "", fault.Errorf(fault.ErrNoNamespace, "%q cannot name a database of a REST catalog", id.Namespace)
	}
	if strings.Contains(endpoint, "{table}") && altersPath(id.Table) {
		return "", "", fault.Errorf(fault.ErrNoTable, "%q cannot name a table of a REST catalog", id.Table)
	}

	levels := make([]string, len(id.Namespace))
	for i, level := range id.Namespace {
		levels[i] = escape(level)
	}
	placeholders := strings.NewReplacer(
		"/{prefix}", c.prefix,
		"{namespace}", strings.Join(levels, c.separator),
		"{table}", escape(id.Table),
	)
	method, template, _ := strings.Cut(endpoint, " ")
	return method, placeholders.Replace(template), nil
}

// offers reports whether the server has an endpoint. One that lists none has all the usual ones.
func (c *client) offers(endpoint string) bool {
	return len(c.endpoints) == 0 || slices.Contains(c.endpoints, endpoint)
}

// altersPath reports whether a name, as part of a URL's path, would lead to something else.
func altersPath(name string) bool { return name == "" || name == "." || name == ".." }

// escape escapes a name for a URL. It leaves no "+", which Java's servers read as a space and others do not.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// unescape undoes a path's escapes. It returns a text that is not validly escaped as it is.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// parseURI checks a URI, and returns it without its last slash. Its errors call the
// URI by what and do not quote it, since it may hold a secret.
func parseURI(what, uri string) (string, error) {
	u, err := url.Parse(uri)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", fault.Errorf(fault.ErrInvalid, "%s is not an http or https URL", what)
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", fault.Errorf(fault.ErrInvalid, "%s must have no user, password or query; "+
			"give the warehouse by itself, and credentials as catalog properties", what)
	}
	return strings.TrimRight(u.String(), "/"), nil
}
