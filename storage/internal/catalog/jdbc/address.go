package jdbc

import (
	"cmp"
	"maps"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage/internal/props"
)

// An address is a database server's URI, in parts.
type address struct {
	hosts    []string
	ports    []string // one for each host; "" for the default
	database string
	options  map[string]string // the user and the password among them
}

// errMalformed does not quote the URI, because in a malformed one any part may belong to the password.
var errMalformed = fault.Errorf(fault.ErrInvalid, "the URI is malformed; "+
	"write SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with special characters percent-encoded")

// parseAddress parses what follows a URI's scheme, and refuses options that are not
// known. java says that the URI began with "jdbc:". As in Java, each option can also
// be given as the property jdbc.OPTION, which wins over the URI.
func parseAddress(rest string, java bool, known []string, p *props.Set) (address, error) {
	a, ok := splitAddress(rest, java)
	if !ok || a.misplacesPassword() {
		return address{}, errMalformed
	}

	for _, key := range slices.Sorted(maps.Keys(a.options)) {
		if !slices.Contains(known, key) {
			return address{}, fault.Errorf(fault.ErrInvalid,
				"the URI has an option that Sinter does not know%s; it takes %s",
				suggest.Nearest(key, known), strings.Join(known, ", "))
		}
	}
	for _, key := range known {
		a.options[key] = cmp.Or(p.Get("jdbc."+key), a.options[key])
	}
	return a, nil
}

// splitAddress cuts //USER:PASSWORD@HOSTS/DATABASE?OPTIONS into its decoded parts.
// net/url will not do, because a URI may list several hosts.
func splitAddress(text string, java bool) (a address, valid bool) {
	text, isURL := strings.CutPrefix(text, "//")
	text, query, _ := strings.Cut(text, "?")
	authority, database, _ := strings.Cut(text, "/")
	if !isURL || strings.ContainsAny(database, "@/") {
		return address{}, false
	}
	at := strings.LastIndex(authority, "@")
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	if !a.setHosts(authority[at+1:]) {
		return address{}, false
	}

	valid = true
	decode := func(part string) string {
		decoded, err := url.PathUnescape(part)
		if err != nil {
			valid = false
		}
		return decoded
	}
	a.database = decode(database)
	a.options = map[string]string{"user": decode(user), "password": decode(password)}

	if java {
		query = strings.ReplaceAll(query, "+", " ") // Java's drivers read a plus as a space, and libpq does not.
	}
	for option := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' }) {
		key, value, ok := strings.Cut(option, "=")
		if !ok {
			return address{}, false
		}
		a.options[key] = decode(value)
	}
	return a, valid
}

// setHosts parses a list of HOST or HOST:PORT, with commas between.
func (a *address) setHosts(list string) (valid bool) {
	for item := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		afterIPv6 := item[strings.LastIndex(item, "]")+1:]
		if !strings.Contains(afterIPv6, ":") {
			item += ":"
		}
		host, port, err := net.SplitHostPort(item)
		if err != nil || host == "" {
			return false
		}
		if _, err := strconv.ParseUint(port, 10, 16); port != "" && err != nil {
			return false
		}
		a.hosts = append(a.hosts, host)
		a.ports = append(a.ports, port)
	}
	return true
}

// misplacesPassword reports whether a wrong separator has left the password in a part that errors quote.
func (a address) misplacesPassword() bool {
	parts := append([]string{a.database}, a.hosts...)
	for key, value := range a.options {
		if !strings.HasSuffix(key, "password") {
			parts = append(parts, value)
		}
	}
	return strings.Contains(strings.ToLower(strings.Join(parts, " ")), "password=")
}

// option returns the value of the first of the keys that has one.
func (a address) option(keys ...string) string {
	for _, key := range keys {
		if value := a.options[key]; value != "" {
			return value
		}
	}
	return ""
}

// flag returns an option that is true or false.
func (a address) flag(key string, fallback bool) (bool, error) {
	return parseBool(key, a.options[key], fallback)
}

func parseBool(key, value string, fallback bool) (bool, error) {
	if value == "" {
		return fallback, nil
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fault.Errorf(fault.ErrInvalid, "%s must be true or false", key)
	}
	return on, nil
}

// duration returns the first of some options, which gives a time as a number of units.
func (a address) duration(unit, fallback time.Duration, keys ...string) (time.Duration, error) {
	value := a.option(keys...)
	if value == "" {
		return fallback, nil
	}
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, fault.Errorf(fault.ErrInvalid, "%s must be a whole number, in units of %s", keys[0], unit)
	}
	if n == 0 {
		n = math.MaxInt32 // To Java's drivers, 0 means no limit.
	}
	return time.Duration(n) * unit, nil
}
