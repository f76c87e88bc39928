package driver

// checkOwners accepts every path: access control lists are not examined.
func checkOwners(string) error { return nil }
