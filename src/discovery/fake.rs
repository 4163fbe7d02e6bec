//! Made-up features for trying rules out. `all` does not include this source.

use serde::Deserialize;

use super::found::Attributes;
use super::{Found, Labels, Survey};

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    labels: Labels,
    flag_features: Vec<String>,
    attribute_features: Attributes,
    instance_features: Vec<Attributes>,
}

impl Default for Settings {
    fn default() -> Self {
        let map = |text: &str| -> Attributes {
            let entries = text.split(' ').filter_map(|entry| entry.split_once('='));
            entries.map(|(name, value)| (name.into(), value.into())).collect()
        };
        Self {
            labels: map("fakefeature1=true fakefeature2=true fakefeature3=true"),
            flag_features: ["flag_1", "flag_2", "flag_3"].map(String::from).into(),
            attribute_features: map("attr_1=true attr_2=false attr_3=10"),
            instance_features: vec![
                map("name=instance_1 attr_1=true attr_2=false attr_3=10 attr_4=foobar"),
                map("name=instance_2 attr_1=true attr_2=true attr_3=100"),
                map("name=instance_3"),
            ],
        }
    }
}

pub fn discover(Survey { settings, .. }: &Survey, found: &mut Found) {
    found.set_flags("fake.flag", &settings.fake.flag_features);
    found.set_attributes("fake.attribute", &settings.fake.attribute_features);
    found.set_instances("fake.instance", settings.fake.instance_features.clone());
}

pub fn labels(Survey { settings, .. }: &Survey, _: &Found) -> Labels {
    settings.fake.labels.clone()
}
