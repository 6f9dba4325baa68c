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

// An address is a server's URI, in parts.
type address struct {
	hosts, ports []string // a port may be ""
	database     string
	options      map[string]string // user and password among them
}

// No error here quotes the URI: in a malformed one, any part may be of the password.
var errMalformed = fault.Errorf(fault.ErrInvalid,
	"the URI is malformed; write SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with special characters percent-encoded")

// parseAddress parses what follows a URI's scheme. As in Java, each known option
// can also be given as the property jdbc.OPTION, which goes over the URI.
func parseAddress(rest string, java bool, known []string, p *props.Set) (a address, err error) {
	rest, isURL := strings.CutPrefix(rest, "//")
	rest, query, _ := strings.Cut(rest, "?")
	authority, database, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")

	valid := isURL && !strings.ContainsAny(database, "@/") && a.setHosts(authority[at+1:])
	decode := func(text string) string {
		text, err := url.PathUnescape(text)
		valid = valid && err == nil
		return text
	}
	a.database, a.options = decode(database), map[string]string{"user": decode(user), "password": decode(password)}
	if java {
		query = strings.ReplaceAll(query, "+", " ")
	}
	for option := range strings.FieldsFuncSeq(query, func(c rune) bool { return c == '&' }) {
		key, value, ok := strings.Cut(option, "=")
		a.options[key] = decode(value)
		valid = valid && ok
	}
	if !valid || a.misplacesPassword() {
		return a, errMalformed
	}
	for _, key := range slices.Sorted(maps.Keys(a.options)) {
		if !slices.Contains(known, key) {
			return a, fault.Errorf(fault.ErrInvalid, "the URI has an option that Sinter does not know%s; it takes %s",
				suggest.Nearest(key, known), strings.Join(known, ", "))
		}
	}
	for _, key := range known {
		a.options[key] = cmp.Or(p.Get("jdbc."+key), a.options[key])
	}
	return a, nil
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

func (a *address) setHosts(list string) (valid bool) {
	for host := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		if !strings.Contains(host[strings.LastIndex(host, "]")+1:], ":") {
			host += ":"
		}
		host, port, err := net.SplitHostPort(host)
		if _, notPort := strconv.ParseUint(cmp.Or(port, "0"), 10, 16); err != nil || notPort != nil || host == "" {
			return false
		}
		a.hosts = append(a.hosts, host)
		a.ports = append(a.ports, port)
	}
	return true
}

// option returns the value of the first of the keys that has one.
func (a address) option(keys ...string) (value string) {
	for _, key := range keys {
		value = cmp.Or(value, a.options[key])
	}
	return value
}

// flag returns an option that is true or false.
func (a address) flag(key string, otherwise bool) (bool, error) {
	return parseBool(key, cmp.Or(a.options[key], strconv.FormatBool(otherwise)))
}

func parseBool(key, value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fault.Errorf(fault.ErrInvalid, "%s must be true or false", key)
	}
	return on, nil
}

// duration returns an option that counts units. To the drivers, 0 is no limit.
func (a address) duration(unit, otherwise time.Duration, keys ...string) (time.Duration, error) {
	value := a.option(keys...)
	if value == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, fault.Errorf(fault.ErrInvalid, "%s must be a whole number, in units of %s", keys[0], unit)
	}
	return time.Duration(cmp.Or(n, math.MaxInt32)) * unit, nil
}
