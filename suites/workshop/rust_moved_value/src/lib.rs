mod count;

/// Describes a list of hosts, as in "2 of 3 are local: a.local, b.example, c.local".
pub fn report(hosts: Vec<String>) -> String {
    let local = count::local(hosts);
    format!("{} of {} are local: {}", local, hosts.len(), hosts.join(", "))
}
