package accounts

import (
	"net"
	"net/netip"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sinter/sinter/internal/fault"
)

const maxUserBytes = 64

// check refuses a name under which no account can be made.
func (n Name) check() error {
	printable := utf8.ValidString(n.User) && !strings.ContainsFunc(n.User, unicode.IsControl)
	if n.User == "" || len(n.User) > maxUserBytes || !printable {
		return fault.Errorf(fault.ErrInvalid, "a user's name must have 1 to %d bytes of printable text", maxUserBytes)
	}

	_, isNetwork := parseNetwork(n.Host)
	if !isNetwork && n.Host != "localhost" && !isPattern(n.Host) {
		return fault.Errorf(fault.ErrInvalid,
			"the host %q is not one of '%%', 'localhost', an address, a pattern such as '10.1.%%' "+
				"or a network such as '10.1.0.0/16'; names are not looked up", n.Host)
	}
	return nil
}

// isPattern reports whether host is an address with the wildcards of SQL's LIKE in it.
func isPattern(host string) bool {
	const maxAddressBytes = 45
	if len(host) > maxAddressBytes || !strings.ContainsAny(host, "%_") {
		return false
	}
	alphabet := "0123456789.%_"
	if strings.Contains(host, ":") {
		alphabet += "abcdef:"
	}
	return strings.Trim(host, alphabet) == ""
}

// parseNetwork reads an address, which may be followed by a prefix length or an IPv4 mask.
func parseNetwork(host string) (netip.Prefix, bool) {
	if prefix, err := netip.ParsePrefix(host); err == nil {
		return prefix, true
	}
	address, mask, hasMask := strings.Cut(host, "/")
	addr, err := netip.ParseAddr(address)
	if err != nil {
		return netip.Prefix{}, false
	}
	if !hasMask {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}

	// The size is 0 for a mask that is not ones followed by zeros.
	ones, size := net.IPMask(net.ParseIP(mask).To4()).Size()
	return netip.PrefixFrom(addr, ones), size == addr.BitLen()
}

// Admits reports whether the account's host matches an address.
func (a *Account) Admits(from netip.Addr) bool {
	return closeness(a.Host, from.Unmap().WithZone("")) > 0
}

var likeToGlob = strings.NewReplacer("%", "*", "_", "?")

// closeness is above 0 if a host admits an address, and higher the narrower the host is.
// Single addresses come first, then localhost, networks and patterns.
func closeness(host string, addr netip.Addr) int {
	const (
		patternRank   = 1   // plus its length without the % signs
		networkRank   = 100 // plus its prefix length
		localhostRank = 300
		addressRank   = 400
	)
	prefix, isNetwork := parseNetwork(host)
	inNetwork := isNetwork && prefix.Contains(addr)
	switch {
	case host == "localhost" && addr.IsLoopback():
		return localhostRank
	case inNetwork && prefix.IsSingleIP():
		return addressRank
	case inNetwork:
		return networkRank + prefix.Bits()
	}
	if matches, _ := path.Match(likeToGlob.Replace(host), addr.String()); matches {
		return patternRank + len(strings.ReplaceAll(host, "%", ""))
	}
	return 0
}
